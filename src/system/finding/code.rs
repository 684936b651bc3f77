//! The code of every finding, with its explanation. Codes are stable across releases.
//! `docs/reference/findings.md` is generated from here, so links are relative to that page.

use serde::{Serialize, Serializer};

macro_rules! codes {
    ($($section:literal { $($name:ident $key:literal: $meaning:literal,)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Code {
            $($(#[doc = $meaning] $name,)*)*
        }

        impl Code {
            pub fn key(self) -> &'static str {
                match self {
                    $($(Self::$name => $key,)*)*
                }
            }
        }

        #[cfg(test)]
        pub const TABLES: &str = concat!($(
            "\n## ", $section, "\n\n| Code | Meaning |\n|---|---|\n",
            $("| `", $key, "` | ", $meaning, " |\n",)*
        )*);
    };
}

impl Serialize for Code {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.key())
    }
}

codes! {
    "Policies" {
        Policy "policy": "The policy is not valid.",
        Contradiction "contradiction": "Two rules want opposite things.",
        RuleLocked "rule-locked": "A later layer changes a locked rule, or a project's `[index]` gives way to your locked one.",
        LockWaiting "lock-waiting": "A locked rule names a harness that has no folder yet.",
        ApplyDue "apply-due": "A hook found a harness that lacks a locked rule and was never applied to.",
        NoPolicy "no-policy": "A hook found no policy that you chose on this machine.",
        RuleUnmatched "rule-unmatched": "A rule matches nothing.",
        NameUnmatched "name-unmatched": "One entry of a rule's `match` finds no agent, although another does.",
        RuleEmpty "rule-empty": "A rule asks for nothing.",
        Unsupported "unsupported": "A harness cannot express part of a rule.",
        BareVariable "bare-variable": "A server's variable or header holds `$NAME`, which is text. A reference is `${NAME}`.",
        ToolCase "tool-case": "A rule misspells a tool that it removes, by its case or by a swapped or doubled letter, so the agent keeps it. From `doctor --probe`, also: a rule hides a tool that its server does not list.",
        DottedKey "dotted-key": "A setting's `key` is one name with a dot in it, where a path of keys was probably meant.",
        Limit "limit": "A [limit](safety.md#limits) is exceeded.",
        Untrusted "untrusted": "A project's policy is not trusted yet, or has changed since it was.",
        Trust "trust": "There is no project's policy to trust, or the list of trusted projects cannot be understood.",
        RunsProgram "runs-program": "`trust` names a required program that `doctor` will run.",
        NotApproved "not-approved": "`doctor` did not start a server or a program that the project has a say in, so its verdict rests on the files alone.",
        ProjectVariable "project-variable": "A hook held back because of [a variable in the project's files](projects.md#what-a-clone-cannot-do).",
        OutsideProject "outside-project": "A project's policy would read or write outside the project.",
        Outranked "outranked": "Another policy is chosen before this one.",
        PolicyExists "policy-exists": "`init` or `export` would have to overwrite a file.",
        SchemaKept "schema-kept": "The schema beside the new policy is not this release's, and stays.",
        LeftOut "left-out": "`init --from-live` or `export` could not put something into the policy.",
        NoRules "no-rules": "`init --from-live` or `export` found nothing to write a rule for.",
        NotPortable "not-portable": "An exported setting or server names a file that another machine may lack.",
        PlanNotEmpty "plan-not-empty": "The policy from `init --from-live` or `export` would change files, because of the policy applied before.",
    }
    "Shared policies" {
        Git "git": "Git failed, or a repository holds a malformed object.",
        GitRevision "git-revision": "The repository lacks the branch, tag or commit.",
        Unpinned "unpinned": "No commit is pinned yet for a policy that is extended from git.",
        LockFile "lock-file": "The lock file is damaged, newer or another program's, or a link leads it out of the project.",
        NotCached "not-cached": "The cache lacks a pinned commit, and this run does not fetch.",
        CacheCorrupt "cache-corrupt": "The cached copy of a repository is damaged or altered.",
        CacheUnwritable "cache-unwritable": "A fetched policy could not be kept in the cache, which the hooks need.",
        OutsideRepository "outside-repository": "A fetched policy names a file outside its repository, or a link in a `source` leads out of the policy's.",
        Pin "pin": "`update` adds, moves or drops a pin. Only in `--format github`.",
        OverrideAlone "override-alone": "`update` found that the new commits lack a rule of which you [change some keys](teams.md#overrides).",
        ListReplaced "list-replaced": "An `add` or `remove` takes the place of an earlier layer's, and drops some of its members.",
        NotUpdated "not-updated": "`update` left the project's policy alone.",
    }
    "Files" {
        Io "io": "A file or folder cannot be read or written.",
        ReadOnly "read-only": "A file needs a change, but is read-only.",
        Environment "environment": "The home folder, the working directory or a variable cannot be used.",
        MalformedFile "malformed-file": "A file cannot be understood, and is left alone.",
        UnsafeEdit "unsafe-edit": "The edit would change more than was asked for.",
        StrayMarker "stray-marker": "A closing marker has no opener.",
        OpenFence "open-fence": "A code fence never closes, and hides a block or a line from its rule.",
        HardLink "hard-link": "Other links to the file keep the old content.",
        Overwritten "overwritten": "A delivered file or a hook held someone's changes, which the policy's version replaces.",
        Relinked "relinked": "A file's name leads to another file, and [reconcile's claims do not pass to it](safety.md#links-and-profiles).",
        InTheWay "in-the-way": "A delivered file has become a folder, or the reverse. The same apply removes the old copy, then makes the new one.",
        NotExecutable "not-executable": "A script became executable after it was copied. The copy keeps its mode.",
        Locked "locked": "Another program, or another reconcile, holds a lock.",
        Contended "contended": "Another program kept changing the file, so it was left alone.",
        Ledger "ledger": "The ledger is damaged, newer or missing.",
        Receipt "receipt": "The [receipt](receipt.md) is damaged, newer or a link. As a note: it lists edits that are gone.",
        NoReceipt "no-receipt": "Edited files are in a git checkout that does not hold the policy. Said once.",
        Kept "kept": "Someone else's value stays.",
        NotUndone "not-undone": "One of reconcile's edits could not be taken back.",
        EditsElsewhere "edits-elsewhere": "A restore left edits outside its folders.",
        ChezmoiSource "chezmoi-source": "An option names a chezmoi source that cannot stand in for a harness's folder. `--restore` still works there.",
        NoHarness "no-harness": "No harness has a folder, or one that was asked for has none.",
        NotGoverned "not-governed": "A harness is there, or was asked for, and the policy's [`harnesses`](policy.md#harnesses) does not list it.",
        NothingToCheck "nothing-to-check": "`--check` found no file that a rule covers.",
        FoldersOnly "folders-only": "`--check` covered only the named folders, though `--apply` would find other harnesses too.",
        ServersOnly "servers-only": "`.claude.json` has no `.claude` folder beside it, so only its servers are governed.",
        StaysAway "stays-away": "A rule is deleted, and what it took away is not given back. Said once.",
    }
    "History" {
        History "history": "A run could not be recorded, or its [record](history.md) is missing, damaged, newer or another home's.",
        Held "held": "Hooks leave alone what `undo` or a narrowed restore took back.",
        Paused "paused": "Hooks change no file until the next `--apply`, which says that the pause has ended.",
        ChangedSince "changed-since": "`undo` left a slot alone, because someone has changed it since the run.",
        NotOurs "not-ours": "`--rule`, `--file` or `log` names something in which reconcile has made no edit.",
        Overridden "overridden": "What `keep` writes into your policy, and what follows from that.",
        NotKept "not-kept": "`keep` wrote nothing: the rule is locked or the project's, no override is narrow enough and free of secrets, or a typed apply has to be undone first.",
    }
    "Harnesses" {
        ServerOverridden "server-overridden": "Pi, Claude Code: a project's entry takes the server's place.",
        UnknownTool "unknown-tool": "DSH, Claude Code: the harness has no tool of that name.",
        StillOffered "still-offered": "The harness still offers a tool that a rule removes or hides.",
        ServerRemains "server-remains": "A server that a rule removes is still started from a file that the rule does not govern. A warning if a DSH bundle that is not installed may have it.",
        HookAlike "hook-alike": "A rule adds its hook beside a similar one that it did not add, so both run.",
        MaybeOffered "maybe-offered": "A removed or hidden tool is still offered if an extension or a plugin has one of that name, which no file shows.",
        HookUnreachable "hook-unreachable": "The session hooks will not find reconcile, or the state folder that you named.",
        HooksOff "hooks-off": "A setting keeps the session hooks from running. In Claude Code: `disableAllHooks` in any scope, or a managed `allowManagedHooksOnly` or `strictPluginOnlyCustomization`.",
        HooksLeft "hooks-left": "A restore has left a hook that this machine did not install, or the npm package in Pi or DSH.",
        GlueOutdated "glue-outdated": "The hooks are those of an earlier release. The next apply renews them.",
        NotTranslated "not-translated": "Pi, DSH: keys or tools of a delivered agent have [no counterpart](policy.md#translation), and are left out.",
        NotDelivered "not-delivered": "Pi, DSH: an agent is not delivered, because it would gain a power or could not run.",
        HeaderOutranked "header-outranked": "Pi: the runner's own settings override a key that a rule sets or removes.",
        LastTool "last-tool": "The change would leave an empty list in Pi, or one that names no tool in Claude Code.",
        UpdatesFrozen "updates-frozen": "Pi: after this edit, gentle-pi stops updating the file.",
        ManagedFile "managed-file": "Pi: an edit was not made, so that gentle-pi keeps updating the file.",
        RunnerLacksTool "runner-lacks-tool": "Pi: the [runner](pi.md#runners) cannot give this tool, so it is not written. A warning if the rule is `optional` or the agent lists the tool already; else unmet.",
        RunnerOverridden "runner-overridden": "Pi: the project brings another runner than the one for which your agents are written.",
        ToolLost "tool-lost": "Pi: an earlier run removed a tool that the rule would now leave. `--restore`, then `--apply`, gives it back.",
        AgentElsewhere "agent-elsewhere": "Pi: pi-subagents loads the agent from a package, `~/.agents` or `agentScanDirs`, where a removal or a key of the header does not reach.",
        OverlayIgnored "overlay-ignored": "Pi: a removal is in gentle-pi's overlay, which a second runner does not read.",
        HiddenButDirect "hidden-but-direct": "Pi: a hidden server still offers a tool.",
        ProjectUntrusted "project-untrusted": "Pi or Codex does not trust the project yet.",
        NoProfile "no-profile": "DSH has no profile yet.",
        RowConflict "row-conflict": "DSH: another row has the id that a rule or the session hook needs.",
        RowOutOfReach "row-out-of-reach": "DSH: no patch that reconcile writes can change the row.",
        WouldBreak "would-break": "DSH, Codex: the change would stop the harness, or void an agent, its hooks or their approval, so it was not made.",
        SkillOff "skill-off": "A setting of Codex or Gemini CLI keeps a delivered skill from the model.",
        HookRemains "hook-remains": "A rule removes a hook that Codex also has under `[hooks]` in its config.toml.",
        InstructionsCut "instructions-cut": "A project's instructions are longer than what Codex reads of them.",
        HookUnapproved "hook-unapproved": "Codex skips a hook until you [approve it](codex.md#hooks-need-your-approval).",
        ValueUnchecked "value-unchecked": "Codex: a rule writes a key whose valid values reconcile does not know.",
        KeyOrder "key-order": "OpenCode: the [order of the keys](opencode.md#tools-and-key-order) in `permission` defeats a `settings` rule, in a way that no edit of the rule's own keys repairs.",
        LimitLifted "limit-lifted": "OpenCode: an agent's own key overrules a global `deny` or `ask`.",
        PluginWaits "plugin-waits": "OpenCode has yet to install the package that it [waits for](opencode.md#sessions) before it loads a plugin.",
        InstructionsHidden "instructions-hidden": "A new `AGENTS.md` keeps OpenCode or Pi from reading `CLAUDE.md`.",
        VariableWrittenOut "variable-written-out": "Gemini CLI has saved [a variable's value](gemini.md#variables) in place of the policy's reference to it.",
        HeaderCut "header-cut": "Claude Code: `---` inside a value ends the agent's header.",
        PluginAgent "plugin-agent": "Claude Code: a plugin's agent keeps a tool that a rule removes.",
        PermissionsOff "permissions-off": "Claude Code: a managed `allowManagedPermissionRulesOnly` voids a rule's permissions. For `allow` it is a note.",
        NoStandby "no-standby": "Claude Code: `skills/` is read-only or a broken link, so the plugin that [restores lost hooks](sessions.md#if-a-tool-replaces-settingsjson) is left out.",
        AllowOutranked "allow-outranked": "Claude Code: an `ask` rule beats `allow`.",
        SettingType "setting-type": "Claude Code would ignore all its settings, or Codex would not start, because of a rule's value, so the rule is not applied.",
        WouldVoidSettings "would-void-settings": "Claude Code would ignore the whole file after the edit, so the file is left alone.",
        SettingsVoid "settings-void": "Claude Code or Codex ignores a whole file of settings or hooks as it is now.",
    }
    "The index" {
        IndexFailed "index-failed": "A step of index work failed.",
        IndexFailedBefore "index-failed-before": "The last attempt to build the index failed.",
        IndexDamaged "index-damaged": "The index is damaged, and the policy lets none be built.",
        IndexForeign "index-foreign": "`.codegraph` or its database is a link or a special file.",
        IndexRefused "index-refused": "`index adopt` cannot work in a home folder, or with an `.mcp.json` that is read-only or leads out of the project.",
        IndexIgnored "index-ignored": "Git ignores a file that `index adopt` wants committed.",
        NoIndex "no-index": "`index ask` found no whole index.",
        NoDaemon "no-daemon": "`index ask` found no daemon.",
        DaemonFailed "daemon-failed": "The daemon gave `index ask` no answer.",
    }
    "Briefs" {
        BriefInvalid "brief-invalid": "The file is not a valid [brief](brief-keys.md).",
        BriefInconsistent "brief-inconsistent": "The brief's keys contradict each other, or one has no usable value.",
        BriefPath "brief-path": "A path cannot be given to a child, or a vetted path is not an allowed file.",
        BriefTargetMissing "brief-target-missing": "An allowed file cannot be read, or a brief in `after` does not exist.",
        BriefUnfocused "brief-unfocused": "The brief has over four vetted paths. Only a warning.",
        GateEditable "gate-editable": "The child may rewrite the script that its gate runs. Only a warning.",
        LanesOverlap "lanes-overlap": "Two lanes that run side by side share a file.",
        LaneAssumed "lane-assumed": "A brief in `after` is not given, and is taken as done.",
        ChildDelegates "child-delegates": "A child tried to check or run a brief.",
        LaneSkipped "lane-skipped": "A brief that this one waits for was not accepted.",
        ChildUnstarted "child-unstarted": "Pi ended before it had the task, as it does for an unknown provider.",
        ChildFailed "child-failed": "The child's Pi or its model failed, or it stopped without DONE or ABORT.",
        ChildAborted "child-aborted": "The child gave up with ABORT.",
        ChildTimeout "child-timeout": "The child's time ran out.",
        EchoMissing "echo-missing": "The child did not confirm its limits.",
        RecordMissing "record-missing": "The brief has not been checked in this checkout, or not with this text.",
        RecordUnreadable "record-unreadable": "The check's record is damaged, or from a newer release.",
        RecordReplaced "record-replaced": "A new check replaced the record, so it is not the one that `--record` names, or earlier changes go unjudged.",
        BriefChanged "brief-changed": "The brief was changed after its check.",
        OutOfScope "out-of-scope": "A file or git's configuration changed in a way that no brief allows.",
        IndexChanged "index-changed": "Git's index changed in a way that no brief allows.",
        HistoryChanged "history-changed": "Commits, branches, tags, stashes or worktrees changed in a way that no brief allows.",
        RefChanged "ref-changed": "A branch moved in another worktree, or a tool changed a ref of its own, such as `refs/checkpoints/1`. Only a warning.",
        GateFailed "gate-failed": "The gate failed.",
        GateTimeout "gate-timeout": "The gate's time ran out.",
        LargeDeletion "large-deletion": "An allowed file lost 100 lines, or at least 10 that were half of it. Only a warning.",
        DanglingReference "dangling-reference": "A removed definition is still named elsewhere. Only a warning.",
        EditReverted "edit-reverted": "An allowed file lost all its uncommitted lines. Only a warning.",
        IgnoredChanged "ignored-changed": "Files that git ignores have changed. Only a warning.",
        GateWrote "gate-wrote": "The gate itself changed files. Only a warning.",
    }
    "The doctor" {
        ProgramMissing "program-missing": "A server's `command`, a required program, or one that reconcile needs is not on `PATH` or cannot be started.",
        ProgramVersion "program-version": "A program does not meet its entry in `[requires]`.",
        ServerFolderMissing "server-folder-missing": "The server's `cwd` is no folder.",
        DirectModeBlocked "direct-mode-blocked": "A CodeGraph server with `CODEGRAPH_NO_DAEMON` would exit, because a live daemon, direct server or rebuild holds `.codegraph/writer.pid` in the project or under the server's `--path`. The holder can be a session of the same harness.",
        ServerFailed "server-failed": "With `--probe`: the server did not start, could not be reached, or refused.",
        ServerTimeout "server-timeout": "With `--probe`: the server listed no tools in time.",
        NoSuchTool "no-such-tool": "With `--probe`: the server does not list the tool.",
        VersionUnknown "version-unknown": "A required program told no version in time.",
        DirectModeMixed "direct-mode-mixed": "One CodeGraph server runs in direct mode and another uses the daemon, so whichever starts second suffers.",
        ServerNotProbed "server-not-probed": "The verdict rests on the files alone: the entry holds code or a command's output, the server wants a sign-in or redirects to another host, `curl` is missing, or work on its index outlasts `--timeout`.",
        ServerLate "server-late": "With `--probe`: the server takes longer to start than the harness waits, or about as long.",
        ToolDropped "tool-dropped": "With `--probe`, in Pi and Claude Code: the tool has a parameter such as `$filter`, whose name models reject.",
        NotModelled "not-modelled": "The verdict is unknown, because of [a setting, variable, plugin or sign-in](doctor.md#unknown) that bears on tools.",
        HarnessUntested "harness-untested": "The verdict is unknown, because the harness is newer than any that reconcile was tested with, or tells no version.",
        HooksMissing "hooks-missing": "The session hooks that the policy asks for are not in place, or are out of date.",
        ServerMissing "server-missing": "The harness has no server of that name.",
        ServerDisabled "server-disabled": "The server is switched off.",
        ServerInvalid "server-invalid": "The harness drops the server's entry as invalid.",
        ServersUnreadable "servers-unreadable": "Pi: `mcp.json` is not strict JSON, so none of its servers starts.",
        McpOff "mcp-off": "Pi: `-builtin:mcp` or pi-mcp-adapter turns its own MCP support off.",
        ToolNotDirect "tool-not-direct": "Pi: the tool's exposure is not `direct`.",
        ServerHidden "server-hidden": "Pi: the whole server's exposure is `hidden`.",
        VariableUnset "variable-unset": "`env` or `headers` refers to a variable that is unset or empty.",
        ToolUnlisted "tool-unlisted": "No entry of the agent's `tools` matches.",
        NoToolList "no-tool-list": "The agent's list of tools is absent or empty.",
        ToolMisread "tool-misread": "Pi: gentle-shell reads the list differently from YAML, for instance taking a comment for part of a name.",
        ToolMisspelled "tool-misspelled": "Pi renames the tool, as when it ends a name of over 64 characters with a hash. The message gives the name to grant.",
        ByteOrderMark "byte-order-mark": "Pi: gentle-shell sees no header after a byte order mark.",
        AgentNotLoaded "agent-not-loaded": "The harness does not load the agent's file. In Pi: it has no body, or a name in its list starts with `+` or `-`.",
        AgentShadowed "agent-shadowed": "Another file of the same `name`, such as a project's or one in Pi's `subagents/`, is used in the agent's place.",
        OverlayRemoves "overlay-removes": "Pi: an overlay of gentle-pi 4.9 or later removes the tool. In rising priority: `agent-overlays.d/*.json`, `tools.json`, the project's `.pi/gentle-ai/tools.json`.",
        BootFails "boot-fails": "DSH's profile, or Codex, does not start.",
        ServerInPreset "server-in-preset": "DSH: only the sessions of one agent preset have the server.",
        DelegationFails "delegation-fails": "DSH: the subagent's `toolFilter` names a tool that does not exist.",
        ToolDenied "tool-denied": "A `deny` list or rule holds the tool, or in Codex a server's list keeps it out.",
        ToolDisallowed "tool-disallowed": "Claude Code: the agent's `disallowedTools` holds the tool.",
        ToolDeferred "tool-deferred": "Claude Code, Codex: the model gets the tool only after searching for it.",
        ToolUnapproved "tool-unapproved": "Gemini CLI: the tool needs [approval](gemini.md#approval), so a headless run is not offered it.",
        AgentUnapproved "agent-unapproved": "Gemini CLI skips a project's agent until you accept that version of its file.",
        ServerUnapproved "server-unapproved": "Claude Code: a project's server is not approved.",
        ServerDenied "server-denied": "Claude Code: the settings bar the server.",
        AgentDenied "agent-denied": "Claude Code: a deny rule or a managed setting keeps the agent from starting.",
    }
    "The live doctor" {
        LiveRefused "live-refused": "A harness or an agent was not started: it is not installed, or a request could have reached a real provider.",
        LiveFailed "live-failed": "A harness or an agent was started, but sent no request in time.",
        LiveElsewhere "live-elsewhere": "The harness ran in an empty folder, because the project is not trusted yet.",
        LiveLacks "live-lacks": "The session's request lacked a granted tool, for no cause that the files show.",
        LiveOffers "live-offers": "The session's request held a withheld tool, for no cause that the files show.",
        AgentNotStarted "agent-not-started": "The harness refused to delegate to the agent. The message quotes it.",
    }
    "Subagents" {
        EmptyTask "empty-task": "The task is empty.",
        RoleUnknown "role-unknown": "The policy has no role of that name.",
        Model "model": "The model or the level of thinking is malformed or incomplete.",
        NestedSubagent "nested-subagent": "A subagent tried to start a subagent.",
        Tmux "tmux": "tmux could not start or show the subagent.",
        NoKey "no-key": "Pi has no key for the model. A chain's models are all checked before its first step.",
        SubagentFailed "subagent-failed": "The model gave an error, reached its limit on output, or said nothing.",
        SubagentDied "subagent-died": "The subagent's Pi did not start, was quit or was killed. The message quotes its screen.",
        SubagentStopped "subagent-stopped": "The subagent was interrupted or stopped, or its pane was closed.",
        SubagentTimeout "subagent-timeout": "`--timeout` passed, or Pi had not taken up the task after two minutes.",
        SubagentUnknown "subagent-unknown": "The id names no running subagent, or several.",
        Glue "glue": "The extension that Pi has loaded does not fit this release. Apply, then `/reload`.",
        SubagentConflict "subagent-conflict": "Pi has [another `subagent` tool](subagents.md#another-subagent-tool).",
    }
}
