//! Where in the code a condition is evaluated.

use std::rc::Rc;

use reqprobe_probes::address::FileAddress;
use reqprobe_probes::binary::DieId;
use reqprobe_probes::machine::FrameRule;
use reqprobe_probes::placement::{Instance, Local, Marked, Probe, Role, SourceSpan, Viewpoint};
use reqprobe_probes::plan::When;
use reqprobe_probes::types::{Frame, Stage};

use super::Module;

/// One way into a copy of a node, and all the ways out.
pub struct Site {
    /// The copy of the node, unless someone only looks around.
    instance: Option<Rc<Instance>>,
    /// The function or inlined copy that holds the node, or is it.
    pub function: Option<DieId>,
    /// The name by which the node asked for it, which may be an interface's.
    pub asked_as: Option<String>,
    pub extent: Extent,
    pub optimised: bool,
    /// Whether the node belongs to a future, and so may end in another frame than it began in.
    pub is_future: bool,
    /// The index of the probe that enters the node.
    pub probe: usize,
    pub enter: Point,
    /// The probes that leave it, by index.
    pub exits: Vec<(usize, Exit)>,
}

/// How much of its function a node is.
pub enum Extent {
    Function,
    /// A statement, an expression or a line, with the source's locals if those are known.
    Part {
        span: SourceSpan,
        locals: Vec<Local>,
    },
    /// An instruction at which someone looks around.
    Instruction,
    /// None of it: the function only lends its view of statics and macros.
    Nothing,
}

#[derive(Clone, Copy)]
pub struct Point {
    pub pc: FileAddress,
    pub rule: Option<FrameRule>,
    pub stage: Stage,
    /// Whether an optimised call returns here.
    pub is_after_call: bool,
}

#[derive(Clone, Copy)]
pub enum Exit {
    /// At an instruction of the node's own frame.
    At { point: Point, early: bool },
    /// The frame's registers are lost, but its memory is intact.
    Unwound,
    /// Another function has taken the frame's place.
    Replaced,
}

impl Point {
    pub fn frame(self, when: When) -> Frame {
        let Self { rule, stage, is_after_call, .. } = self;
        Frame { rule, stage, is_after_call, ..Frame::at(self.pc, when) }
    }
}

impl Exit {
    /// Whether the node ran to its end, and so initialised what it declares.
    pub fn is_normal(self) -> bool {
        matches!(self, Self::At { early: false, .. })
    }
}

impl Site {
    /// One for each probe that enters `instance`.
    pub fn of_instance(module: &Module, instance: &Instance, asked_as: Option<&str>) -> Vec<Self> {
        let probes = || instance.probes.iter().enumerate();
        let is_leaving = |pc| {
            probes().any(|(_, probe)| {
                probe.address == pc && matches!(probe.role, Role::Return | Role::TailCall)
            })
        };
        let point = |probe: &Probe| {
            let stage = match instance.entry {
                Some(entry) if entry == probe.address => Stage::Called,
                Some(_) => Stage::Built,
                None if is_leaving(probe.address) => Stage::Changing,
                None => module.types.stage_at(probe.address),
            };
            let is_after_call = instance.optimised
                && instance.marked.is_none()
                && matches!(probe.role, Role::Leave { .. });
            Point { pc: probe.address, rule: Some(probe.frame), stage, is_after_call }
        };
        let exit = |(index, probe): (usize, &Probe)| match probe.role {
            Role::Leave { early } => Some((index, Exit::At { point: point(probe), early })),
            Role::Return => Some((index, Exit::At { point: point(probe), early: true })),
            Role::TailCall => Some((index, Exit::Replaced)),
            _ => None,
        };
        let shared = Rc::new(instance.clone());
        let site = |(index, probe)| Self {
            instance: Some(shared.clone()),
            function: Some(instance.function),
            asked_as: asked_as.map(str::to_owned),
            extent: match instance.is_function {
                true => Extent::Function,
                false => Extent::Part {
                    span: instance.location.clone(),
                    locals: instance.locals.clone(),
                },
            },
            optimised: instance.optimised,
            is_future: instance.future.is_some(),
            probe: index,
            enter: point(probe),
            exits: probes().filter_map(exit).collect(),
        };
        probes().filter(|(_, probe)| matches!(probe.role, Role::Enter)).map(site).collect()
    }

    /// Where a plan runs on entering, or on leaving.
    pub fn view<'a>(
        &'a self,
        is_leaving: bool,
        callers: &'a [FileAddress],
    ) -> Option<Viewpoint<'a>> {
        Some(Viewpoint {
            instance: self.instance.as_ref()?,
            entered_at: self.enter.pc,
            is_leaving,
            callers,
        })
    }

    /// Set if the node is placed by statement markers or by witnesses.
    pub fn marked(&self) -> Option<&Marked> {
        self.instance.as_ref()?.marked.as_ref()
    }

    /// Wherever data is looked at.
    pub fn of_data(function: Option<DieId>) -> Self {
        let pc = FileAddress(0);
        Self {
            is_future: false,
            instance: None,
            function,
            asked_as: None,
            extent: Extent::Nothing,
            optimised: false,
            probe: 0,
            enter: Point { pc, rule: None, stage: Stage::Built, is_after_call: false },
            exits: Vec::new(),
        }
    }

    /// The instruction at `pc`.
    pub fn at(module: &Module, pc: FileAddress) -> Self {
        let function = module.types.functions_at(pc).first().copied();
        let die = function.and_then(|function| module.binary().die(function));
        Self {
            instance: None,
            function,
            asked_as: None,
            extent: Extent::Instruction,
            optimised: die.is_some_and(|die| die.is_optimised()),
            is_future: false,
            probe: 0,
            enter: Point { pc, rule: None, stage: module.types.stage_at(pc), is_after_call: false },
            exits: Vec::new(),
        }
    }
}
