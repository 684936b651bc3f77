//! The start of a session in a harness that has the npm package as a plugin.
//!
//! To install it there is consent to the policy for that harness, and for no other. Like any
//! hook, it also repairs the harnesses that the user has applied the policy to.

use super::Call;
use crate::engine::Files;
use crate::harness::glue::PROGRAM;
use crate::run::Run;
use crate::system::finding::{Code, Finding};
use crate::system::npm;

/// Says why the package does nothing, if so.
pub fn admit(call: &Call, run: &Run) -> Result<(), Finding> {
    let (title, key) = (call.harness.title(), call.harness.key());
    let own = run.harnesses.iter().find(|harness| harness.name() == call.harness);
    // A project's settings can bring the package along. That is no consent, but the user's own hook rests beside it.
    let stands_in = run.policy.rules(call.harness).session.is_some()
        && run.managed().contains(&call.harness)
        && !run.is_left_to_its_plugin(call.harness);
    if !stands_in && !own.is_some_and(|harness| harness.has_package(&Files::default())) {
        let message =
            format!("{} is not among your own packages in {title}, so nothing was changed", npm::PACKAGE);
        return Err(
            Finding::warning(Code::NoPolicy, message).help("install it for the user, not for a project")
        );
    }
    if run.was_restored(call.harness) {
        let message = format!("{title} was restored, so {} changes nothing", npm::PACKAGE);
        let help = format!("remove the package, or run `reconcile --apply --harness {key}`");
        return Err(Finding::warning(Code::NoPolicy, message).help(help));
    }
    Ok(())
}

/// Where the user's `PATH` has no reconcile, the commands in a notice name the binary.
pub fn with_path(call: &Call, notice: String) -> String {
    let linked = npm::linked(&call.environment);
    // A hook's own PATH starts with the link.
    let mut found = which::which_all(PROGRAM).into_iter().flatten();
    if found.any(|path| linked.as_ref().is_none_or(|linked| path != *linked)) {
        return notice;
    }
    let own = || std::env::current_exe().ok()?.try_into().ok();
    let binary = if call.environment.by_package { linked.or_else(own) } else { linked };
    let Some(binary) = binary else { return notice };
    let binary = call.voice.plain(binary.as_str());
    notice.replace("`reconcile ", &format!("`{binary} ")).replace("`reconcile`", &format!("`{binary}`"))
}
