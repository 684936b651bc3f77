//! The start of a session in a harness that has the npm package as a plugin.
//!
//! To install it there is consent to the policy for that harness, and for no other.

use super::Call;
use crate::engine::Files;
use crate::harness::glue::PROGRAM;
use crate::run::Run;
use crate::system::finding::{Code, Finding};
use crate::system::{npm, process};

/// Narrows the run to the package's harness, or says why the package does nothing.
pub fn admit(call: &Call, run: &mut Run) -> Result<(), Finding> {
    let (title, key) = (call.harness.title(), call.harness.key());
    run.harnesses.retain(|harness| harness.name() == call.harness);
    // A project's settings can bring the package along. That is no consent, but the user's own hook rests beside it.
    let stands_in = run.policy.rules(call.harness).session.is_some()
        && run.managed().contains(&call.harness)
        && !run.is_left_to_its_plugin(call.harness);
    if !stands_in && !run.harnesses.iter().any(|harness| harness.has_package(&Files::default())) {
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

/// The package puts nothing on `PATH`, so the commands in a notice name the binary.
pub fn with_path(call: &Call, notice: String) -> String {
    if !call.environment.by_package || process::find(PROGRAM).is_some() {
        return notice;
    }
    let own = || std::env::current_exe().ok()?.try_into().ok();
    let Some(binary) = npm::linked(&call.environment).or_else(own) else { return notice };
    let binary = call.voice.plain(binary.as_str());
    notice.replace("`reconcile ", &format!("`{binary} ")).replace("`reconcile`", &format!("`{binary}`"))
}
