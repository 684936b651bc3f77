//! The harnesses as a project's own policy sees them.

use camino::Utf8Path;

use super::{Harness, HarnessName};
use crate::engine::Bounds;
use crate::system::environment::Environment;

/// The project's files, less the user's own folders, should it happen to contain them.
pub fn bounds(root: &Utf8Path, environment: &Environment) -> Bounds {
    let harnesses = super::find(environment, &[]);
    let folders = harnesses.iter().flat_map(|harness| harness.folders());
    Bounds::new(root, folders.chain([&*environment.home, &environment.state]))
}

/// The harnesses that the project has files for, or that its policy asks for.
pub fn find(
    environment: &Environment,
    root: &Utf8Path,
    names: impl Iterator<Item = HarnessName>,
    is_asked_for: impl Fn(HarnessName) -> bool,
) -> Vec<Box<dyn Harness>> {
    let inside = if environment.project.starts_with(root) { &environment.project } else { root };
    let environment = &Environment { project: inside.to_owned(), ..environment.clone() };
    let mut found = Vec::new();
    for name in names {
        let spec = name.spec();
        let is_used = spec.project_signs.iter().any(|sign| root.join(sign).symlink_metadata().is_ok());
        if is_used || is_asked_for(name) || (spec.joins_every_project && (spec.open)(environment).is_some()) {
            found.push((spec.open_project)(environment, root));
        }
    }
    found
}
