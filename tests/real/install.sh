#!/usr/bin/env bash
# usage: install.sh [pi|claude|codex|opencode|gemini|codegraph|dsh|ci]...
# Installs Node, chezmoi, hyperfine and the named programs (default: all, about 1.7 GB) into
# $RECONCILE_PROGRAMS (default target/programs), and prints that folder. Whatever is there at the
# pinned version stays. `ci` is pre-commit, actionlint and ansible-core. With Pi come tmux, zellij
# and two of its packages.
set -euo pipefail
known='pi|claude|codex|opencode|gemini|codegraph|dsh|ci'
[ $# -gt 0 ] || set -- pi claude codex opencode gemini codegraph dsh ci
for name; do
  [[ $name =~ ^($known)$ ]] || { echo "usage: $0 [$known]..." >&2; exit 2; }
done

folder=${RECONCILE_PROGRAMS:-$(dirname "$0")/../../target/programs}
mkdir -p "$folder/bin"
folder=$(cd "$folder" && pwd)

tools=(nodejs=24 chezmoi=2.70 hyperfine=1.20)
ci=(pre-commit=4.7 actionlint=1.7 ansible-core=2.20)
terminals=(tmux=3.6 zellij=0.43)
pi=(@earendil-works/pi-coding-agent@1.10.0)
pi_packages=(pi-subagents@0.88.1 pi-mcp-adapter@2.36.0)
claude=(@anthropic-ai/claude-code@2.1.358)
codex=(@openai/codex@0.177.3)
opencode=(opencode-ai@1.19.5)
gemini=(@google/gemini-cli@0.72.0)
codegraph=(@colbymchenry/codegraph@1.6.1)
# `dsh plugin` calls it.
pnpm=(pnpm@10.34.10)
# npm is very slow to resolve DSH's peers, so they are listed. Later cordis releases stop it booting.
dsh=(
  @deepseek-ai/dsh{,-invariants,-scope,-fs,-atomic-write,-bash-local,-sandbox,-shell,-compaction}@0.1.0-rc.8
  @deepseek-ai/dsh-{workflow,code-runtime,timeout,anonymous-user-id,session-telemetry,spill}@0.1.0-rc.8
  @deepseek-ai/dsh-{output-retention,session-title-llm,subagent-in-process-driver}@0.1.0-rc.8
  @deepseek-ai/cordis{@4.0.1,-plugin-group@1.0.1,-plugin-hmr@1.0.16,-plugin-include@1.0.6}
  @deepseek-ai/cordis-plugin-{loader@1.0.2,timer@1.1.3}
)

# has_conda PREFIX LAST_PROGRAM PACKAGE=VERSION...
# Links in bin/ are made last, so an interrupted install does not count as one.
has_conda() {
  local pin
  for pin in "${@:3}"; do
    compgen -G "$folder/$1/conda-meta/${pin/=/-}[.a-z]*.json" >/dev/null || return 1
  done
  [ -x "$folder/bin/$2" ]
}

# install_conda PREFIX "PROGRAM..." PACKAGE=VERSION...
install_conda() {
  local prefix=$1 last=${2##* } program
  has_conda "$prefix" "$last" "${@:3}" && return
  command -v micromamba >/dev/null || { echo "$0: micromamba is needed to install ${*:3}" >&2; exit 1; }
  echo "installing ${*:3}"
  rm -rf "${folder:?}"/{"$prefix","bin/$last"}
  micromamba create --yes --quiet --prefix "$folder/$prefix" --channel conda-forge "${@:3}"
  for program in $2; do ln -sf "../$prefix/bin/$program" "$folder/bin/"; done
}

# has_packages PROGRAM PACKAGE@VERSION...
has_packages() {
  local name=$1 pin
  for pin in "${@:2}"; do
    grep -qsF "\"version\": \"${pin##*@}\"" "$folder/$name/node_modules/${pin%@*}/package.json" || return 1
  done
  [ -x "$folder/bin/$name" ]
}

# install_packages PROGRAM PACKAGE@VERSION...
install_packages() {
  has_packages "$@" && return
  local name=$1 options=(--no-audit --no-fund --loglevel=error --save-exact)
  [ "$name" != dsh ] || options+=(--legacy-peer-deps)
  echo "installing $2"
  rm -rf "${folder:?}"/{"$name","bin/$name"}
  PATH=$folder/conda/bin:$PATH npm install "${options[@]}" --prefix "$folder/$name" "${@:2}"
  ln -s "../$name/node_modules/.bin/$name" "$folder/bin/$name"
}

# install_pi_package PACKAGE@VERSION
# Without its peers, as Pi installs it. The marker is made last.
install_pi_package() {
  local prefix=$folder/${1%@*}
  [ ! -e "$prefix/$1.installed" ] || return 0
  echo "installing $1"
  rm -rf "$prefix"
  PATH=$folder/conda/bin:$PATH npm install --no-audit --no-fund --loglevel=error --save-exact \
    --legacy-peer-deps --prefix "$prefix" "$1"
  touch "$prefix/$1.installed"
}

install_conda conda "node chezmoi hyperfine" "${tools[@]}" >&2
jobs=()
for name; do
  case $name in
    pi)
      install_conda terminals "tmux zellij" "${terminals[@]}"
      install_packages pi "${pi[@]}"
      for package in "${pi_packages[@]}"; do install_pi_package "$package"; done
      ;;
    claude) install_packages claude "${claude[@]}" ;;
    codex) install_packages codex "${codex[@]}" ;;
    opencode) install_packages opencode "${opencode[@]}" ;;
    gemini) install_packages gemini "${gemini[@]}" ;;
    codegraph) install_packages codegraph "${codegraph[@]}" ;;
    dsh)
      install_packages dsh "${dsh[@]}"
      install_packages pnpm "${pnpm[@]}"
      ;;
    ci) install_conda ci "pre-commit actionlint ansible-playbook" "${ci[@]}" ;;
  esac >&2 &
  jobs+=($!)
done
status=0
for job in "${jobs[@]}"; do wait "$job" || status=$?; done
[ "$status" -eq 0 ] || exit "$status"
echo "$folder"
