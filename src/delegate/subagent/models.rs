//! Which model a subagent runs: the one asked for, else its role's, else its caller's.

use camino::Utf8PathBuf;
use serde::Deserialize;

use crate::delegate::pi::{Model, THINKING};
use crate::system::finding::{Code, Finding};

/// What a call asks for. Some models fill in every parameter of a tool, so empty is absent.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Wish {
    pub provider: Option<String>,
    /// A model, or `:LEVEL` alone.
    pub model: Option<String>,
    pub thinking: Option<String>,
}

impl Wish {
    pub fn model(model: Option<&str>) -> Self {
        Self { model: model.map(str::to_owned), ..Self::default() }
    }
}

#[derive(Debug, Default)]
pub struct Models {
    pub caller: Option<Model>,
    /// Each provider and id that the caller's Pi knows.
    pub known: Vec<(String, String)>,
    /// Where the caller is, whose files are no models.
    pub cwd: Utf8PathBuf,
}

impl Models {
    pub fn choose(&self, wish: &Wish, of_role: Option<&str>) -> Result<Option<Model>, Finding> {
        let [provider, name, level] = [&wish.provider, &wish.model, &wish.thinking]
            .map(|part| part.as_deref().map(str::trim).filter(|part| !part.is_empty()));
        let (name, level) = match name.and_then(|name| name.strip_prefix(':')) {
            Some(alone) => (None, level.or(Some(alone))),
            None => (name, level),
        };
        if let Some(level) = level.filter(|level| !THINKING.contains(level)) {
            let finding = Finding::error(Code::Model, format!("{level:?} is no level of thinking"));
            return Err(finding.help(format!("use one of {}", THINKING.join(", "))));
        }
        let model = match (provider, name) {
            (Some(provider), Some(name)) if !name.starts_with(&format!("{provider}/")) => {
                Some(self.read(&format!("{provider}/{name}"))?)
            }
            _ => name.or(of_role).map(|name| self.read(name)).transpose()?.or(self.caller.clone()),
        };
        let fits = |model: &Model| provider.is_none() || model.provider.as_deref() == provider;
        match model.filter(fits) {
            Some(model) => {
                let inherited = self.caller.as_ref().and_then(|caller| caller.thinking.clone());
                let thinking = level.map(str::to_owned).or(model.thinking).or(inherited);
                Ok(Some(Model { thinking, ..model }))
            }
            None if provider.or(level).is_none() => Ok(None),
            None => {
                Err(Finding::error(Code::Model, "a provider or a level of thinking is given, but no model")
                    .help("name the model too"))
            }
        }
    }

    /// Whether the last word of a task is meant as its model. `src/a.rs` has the same shape.
    pub fn is_meant(&self, word: &str) -> bool {
        let is_level = word.strip_prefix(':').is_some_and(|level| THINKING.contains(&level));
        let is_known = |model: Model| {
            (word.contains('/') || model.thinking.is_some())
                && self.knows(model.provider.as_deref(), &model.id)
        };
        is_level || (self.read(word).is_ok_and(is_known) && !self.cwd.join(word).exists())
    }

    fn knows(&self, provider: Option<&str>, id: &str) -> bool {
        self.known.iter().any(|known| provider.is_none_or(|provider| provider == known.0) && id == known.1)
    }

    /// A name without its provider is looked for at the caller's first. It may hold a `/` of its own.
    fn read(&self, name: &str) -> Result<Model, Finding> {
        let model: Model =
            name.parse().map_err(|message| Finding::error(Code::Model, message).help("correct it"))?;
        let own = self.caller.as_ref().and_then(|caller| caller.provider.as_deref());
        let whole = Model { thinking: None, ..model.clone() }.to_string();
        let is_exact = model.provider.is_some() && self.knows(model.provider.as_deref(), &model.id);
        Ok(match own.filter(|_| !is_exact && self.knows(own, &whole)) {
            Some(own) => Model { provider: Some(own.to_owned()), id: whole, ..model },
            None => model,
        })
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;

    pub fn models() -> Models {
        let known =
            [("home", "big"), ("home", "maker/small"), ("away", "big"), ("away", "tiny"), ("src", "lib.rs")];
        Models {
            caller: "home/big:low".parse().ok(),
            known: known.map(|(provider, id)| (provider.to_owned(), id.to_owned())).into(),
            cwd: env!("CARGO_MANIFEST_DIR").into(),
        }
    }

    #[test]
    fn a_wish_beats_the_role_which_beats_the_caller() {
        let cases = [
            (["", "", ""], None, Some("home/big:low")),
            (["", "", ""], Some("away/tiny"), Some("away/tiny:low")),
            (["", "", "max"], Some("away/tiny:high"), Some("away/tiny:max")),
            (["", ":off", ""], None, Some("home/big:off")),
            (["", "big:high", ""], Some("away/tiny"), Some("home/big:high")),
            (["", "maker/small", ""], None, Some("home/maker/small:low")),
            (["", "tiny", ""], None, Some("tiny:low")),
            (["away", "big", ""], None, Some("away/big:low")),
            (["away", "away/big", ""], None, Some("away/big:low")),
            (["home", "", ""], None, Some("home/big:low")),
            (["away", "", ""], None, None),
            (["", "", "hard"], None, None),
        ];
        for (parts, role, expected) in cases {
            let [provider, model, thinking] = parts.map(|part| Some(part.to_owned()));
            let chosen = models().choose(&Wish { provider, model, thinking }, role);
            assert_eq!(chosen.ok().map(|model| model.unwrap().to_string()).as_deref(), expected, "{parts:?}");
        }
    }
}
