//! Whether the places that are watched at once fit the target's few watchpoints.

use std::rc::Rc;

use reqprobe_probes::address::{Address, LoadBias};
use reqprobe_probes::target::{Extent, WatchLimits};
use reqprobe_requirements::model::Writes;
use reqprobe_requirements::report::Kind;
use reqprobe_requirements::{Diagnostic, Severity};

use crate::engine::Engine;
use crate::engine::check::Check;

/// Keeps apart the addresses of different files, and those that are made up for objects.
const APART: u32 = 40;

/// A place that is watched, with its verification.
pub(in crate::engine) struct WatchedPlace<'a> {
    pub check: &'a Check,
    writes: &'a Writes,
    pub extent: Extent,
}

impl Engine {
    /// Those that can be watched at once. Of objects, one is counted for each `since`.
    pub(in crate::engine) fn watched_places(&self, limits: WatchLimits) -> Vec<WatchedPlace<'_>> {
        let (binaries, mut objects) = (self.program.images.binaries(), Vec::new());
        let mut needs = Vec::new();
        for check in self.dispatcher.checks() {
            let mut own = Vec::new();
            for (link, watch) in check.links.iter().zip(check.monitor.watches()) {
                let (Some(data), Some(writes)) = (&link.data, watch.node.writes()) else {
                    continue;
                };
                let Some((place, _)) = &data.place else { continue };
                let file = binaries.iter().position(|it| Rc::ptr_eq(it, &data.image.binary));
                let start = place.fixed_address(LoadBias((file.unwrap_or(0) as u64) << APART));
                let start = start.unwrap_or_else(|| {
                    let text = watch.node.text();
                    objects.extend(Some(text.clone()).filter(|it| !objects.contains(it)));
                    let index = objects.iter().position(|it| *it == text).unwrap_or(0);
                    Address(((binaries.len() + index) as u64) << APART)
                });
                own.push(WatchedPlace {
                    check,
                    writes,
                    extent: Extent { start, length: place.length },
                });
            }
            if check.kind == Kind::Steps {
                own = Vec::from_iter(
                    own.into_iter().max_by_key(|it| limits.blocks(&[it.extent]).len()),
                );
            }
            needs.extend(own);
        }
        needs
    }

    /// Refuses requirements whose places need more than `limits`.
    pub fn check_watchpoints(&self, limits: Option<WatchLimits>) -> Result<(), Diagnostic> {
        let limits = limits.unwrap_or(WatchLimits::NONE);
        let needs = self.watched_places(limits);
        let total = limits.blocks(&needs.iter().map(|it| it.extent).collect::<Vec<_>>()).len();
        let Some(WatchedPlace { writes: last, .. }) = needs.last().filter(|_| total > limits.count)
        else {
            return Ok(());
        };
        let mut message =
            format!("{total} watchpoints must stand at once, and the target has {}", limits.count);
        for WatchedPlace { check, writes, extent } in &needs {
            let (id, length) = (&check.scope.requirement, extent.length);
            let count = limits.blocks(&[*extent]).len();
            message +=
                &format!("\n{id} needs {count} for the {length} bytes of `{}`", writes.place);
        }
        let help = format!(
            "each covers an aligned block of up to {} bytes; watch single fields, verify some at a \
             time with --only or on a chip with --passes, or use `sample`",
            limits.widest
        );
        Err(Diagnostic::error(message).at(&last.place.text.span).help(help))
    }

    /// The same before any target is known. A chip may have other watchpoints than most, so for
    /// firmware the result is only a warning.
    pub fn forecast_watchpoints(&self) -> Option<Diagnostic> {
        let architecture = self.program.main.binary.architecture();
        let mut fault = self.check_watchpoints(Some(architecture.abi().watchpoints)).err()?;
        if architecture.is_firmware() {
            fault.message = fault.message.replacen("the target has", "few chips have more than", 1);
            fault.severity = Severity::Warning;
        }
        Some(fault)
    }

    /// Refuses samples, for a target that cannot be read while it runs.
    pub fn refuse_samples(&self) -> Result<(), Diagnostic> {
        let mut watches = self.dispatcher.checks().iter().flat_map(|it| it.monitor.watches());
        let Some(sampled) = watches.find(|it| it.node.interval().is_some()) else { return Ok(()) };
        let error =
            Diagnostic::error("a GDB server stops its target to read it, so it cannot sample");
        Err(error
            .at(&sampled.node.span)
            .help("use `reqprobe swd` or `reqprobe attach`, or `writes`"))
    }
}
