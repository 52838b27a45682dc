//! The probes that are plugged in, and the chips that probe-rs knows.

use std::fmt;

use probe_rs::config::Registry;
use probe_rs::probe::list::Lister;
use probe_rs::probe::{DebugProbeInfo, DebugProbeSelector};

use super::SwdError;

const SUGGESTIONS: usize = 6;

/// A debug probe. It shows as its selector and its name.
#[derive(Clone)]
pub struct Probe(pub(super) DebugProbeInfo);

/// A kind of chip with a Cortex-M core.
#[derive(Clone)]
pub struct Chip(pub(super) probe_rs::Target);

/// Every probe that is plugged in.
pub fn probes() -> Vec<Probe> {
    Lister::new().list_all().into_iter().map(Probe).collect()
}

/// The names of the chips whose first core is a Cortex-M, sorted.
pub fn chips() -> Vec<String> {
    names(&Registry::from_builtin_families())
}

impl Probe {
    /// The one probe that `selector` fits, or without one the only probe.
    pub fn find(selector: Option<&str>) -> Result<Self, SwdError> {
        let parse = |text: &str| {
            text.trim()
                .parse::<DebugProbeSelector>()
                .map_err(|_| SwdError::BadSelector(text.into()))
        };
        let selector = selector.map(parse).transpose()?;
        let found = Lister::new().list(selector.as_ref()).into_iter().map(Self);
        let describe = |probes: Vec<Self>| probes.iter().map(Self::to_string).collect();
        match <[Self; 1]>::try_from(found.collect::<Vec<_>>()) {
            Ok([probe]) => Ok(probe),
            Err(found) if found.is_empty() => Err(SwdError::NoProbe { others: describe(probes()) }),
            Err(found) => Err(SwdError::SeveralProbes(describe(found))),
        }
    }
}

impl fmt::Display for Probe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}  {}", DebugProbeSelector::from(&self.0), self.0.identifier)
    }
}

impl Chip {
    /// The chip of this name, in any letter case, or the only one whose name begins so.
    pub fn find(name: &str) -> Result<Self, SwdError> {
        let registry = Registry::from_builtin_families();
        let Ok(chip) = registry.get_target_by_name(name.trim()) else {
            let suggestions = nearest(name.trim(), names(&registry));
            return Err(SwdError::UnknownChip { name: name.to_owned(), suggestions });
        };
        if !chip.cores.first().is_some_and(|core| core.core_type.is_cortex_m()) {
            return Err(SwdError::NotCortexM(chip.name));
        }
        Ok(Self(chip))
    }
}

fn names(registry: &Registry) -> Vec<String> {
    let chips = registry.families().iter().flat_map(|family| &family.variants);
    let chips = chips.filter(|chip| chip.cores.first().is_some_and(|c| c.core_type.is_cortex_m()));
    let mut names: Vec<_> = chips.map(|chip| chip.name.clone()).collect();
    names.sort();
    names.dedup();
    names
}

fn nearest(wanted: &str, names: Vec<String>) -> Vec<String> {
    let wanted = wanted.to_lowercase();
    let score = |name: String| {
        let lower = name.to_lowercase();
        let contained = f64::from(lower.contains(&wanted) || wanted.contains(&lower));
        (contained + strsim::normalized_damerau_levenshtein(&wanted, &lower), name)
    };
    let mut scored: Vec<_> =
        names.into_iter().map(score).filter(|(score, _)| *score > 0.5).collect();
    scored.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    scored.into_iter().take(SUGGESTIONS).map(|(_, name)| name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistyped_or_partial_name_gets_suggestions() {
        for (typed, meant) in [("STM32F450RG", "STM32F405RG"), ("nrf51822", "nRF51822_xxAA")] {
            let help = Chip::find(typed).err().and_then(|error| error.help()).unwrap();
            assert!(help.contains(meant), "{help}");
        }
    }

    #[test]
    fn other_architectures_are_refused() {
        assert!(matches!(Chip::find("riscv"), Err(SwdError::NotCortexM(_))));
    }
}
