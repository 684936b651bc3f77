//! Whether each installed harness is a release that the doctor's verdicts were held against.

use std::collections::BTreeSet;
use std::thread;
use std::time::Duration;

use super::Diagnosis;
use super::live::Evidence;
use crate::harness::HarnessName;
use crate::harness::offers::Answer;
use crate::system::finding::{Code, Finding};
use crate::system::process;

/// Makes "unknown" of each good verdict from the files on a harness that is newer. A bad one keeps its cause.
pub fn doubt_the_untested(diagnosis: &mut Diagnosis, limit: Duration) {
    let mut met: Vec<_> = diagnosis.verdicts.iter_mut().chain(&mut diagnosis.withheld).collect();
    met.retain(|verdict| matches!(verdict.answer, Answer::Met) && verdict.evidence == Evidence::Files);
    let harnesses: BTreeSet<_> = met.iter().map(|verdict| verdict.place.harness).collect();
    let doubts: Vec<_> = thread::scope(|scope| {
        let ask = |harness| scope.spawn(move || Some((harness, untested(harness, limit)?)));
        let threads: Vec<_> = harnesses.into_iter().map(ask).collect();
        threads.into_iter().filter_map(|thread| thread.join().ok()?).collect()
    });
    for verdict in met {
        if let Some((harness, doubt)) = doubts.iter().find(|(harness, _)| *harness == verdict.place.harness) {
            verdict.answer = Answer::Unknown(doubt.clone().harness(harness.key()).help(super::ASK_LIVE));
        }
    }
}

/// A harness that is not on `PATH` is taken to be as tested, since the files may be meant for another machine.
fn untested(harness: HarnessName, limit: Duration) -> Option<Finding> {
    let program = process::find(harness.key())?;
    let (title, tested) = (harness.title(), &harness.spec().client.tested);
    let scratch = harness.spec().driver.writes_at_any_start().then(tempfile::tempdir).transpose().ok()?;
    let elsewhere = scratch.as_ref().map(|scratch| (harness.variable().0, scratch.path()));
    let message = match process::version(&program, elsewhere, limit) {
        Some(version) if version <= *tested => return None,
        Some(version) => {
            format!("{title} is version {version}, and these verdicts were tested up to {tested}")
        }
        None => format!("{title} tells no version, and these verdicts were tested up to {tested}"),
    };
    Some(Finding::warning(Code::HarnessUntested, message).program(program.display()))
}
