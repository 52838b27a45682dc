//! The name of the task that an RTOS is running, from the kernel's own variables.

use std::path::Path;

use super::CortexM;
use crate::address::Address;
use crate::binary::{Binary, Die};

/// For each kernel: its static, the members that lead from there to the pointer to the running task,
/// and the task's member that holds its name. Of an array the first element is meant.
const KERNELS: [(&str, &[&str], &str); 4] = [
    ("pxCurrentTCB", &[], "pcTaskName"),
    ("pxCurrentTCBs", &[], "pcTaskName"),
    ("_kernel", &["cpus", "current"], "name"),
    ("_tx_thread_current_ptr", &[], "tx_thread_name"),
];
/// FreeRTOS chooses its first task long before it starts it, and sets this then.
const HAS_STARTED: &str = "xSchedulerRunning";
const LONGEST_NAME: usize = 64;
/// Types that are nested deeper are damaged.
const MAX_DEPTH: usize = 32;

/// Where a kernel keeps the running task's name.
#[derive(Clone, Copy)]
pub struct TaskNames {
    current: u32,
    has_started: Option<u32>,
    /// Of the name in a task.
    offset: u32,
    /// Whether the task has only a pointer to it.
    is_pointer: bool,
}

impl TaskNames {
    /// `symbol` gives an address in the firmware at `path`, which is opened only if it has a kernel.
    pub fn find(path: &Path, symbol: impl Fn(&str) -> Option<u32>) -> Option<Self> {
        KERNELS.into_iter().find_map(|(root, members, name)| {
            let (mut current, binary) = (symbol(root)?, Binary::open(path).ok()?);
            let mut ty = binary.find_statics(root).first()?.type_of()?;
            for name in members {
                let (offset, inner) = member(ty, name)?;
                (current, ty) = (current.checked_add(offset)?, inner);
            }
            let (offset, name) = member(element(ty)?.type_of()?, name)?;
            let is_pointer = element(name)?.tag() == gimli::DW_TAG_pointer_type;
            Some(Self { current, has_started: symbol(HAS_STARTED), offset, is_pointer })
        })
    }
}

/// The type behind all qualifiers, aliases and arrays.
fn element(ty: Die<'_>) -> Option<Die<'_>> {
    use gimli::{DW_TAG_array_type, DW_TAG_const_type, DW_TAG_typedef, DW_TAG_volatile_type};
    let wrappers = [DW_TAG_array_type, DW_TAG_const_type, DW_TAG_typedef, DW_TAG_volatile_type];
    let types = std::iter::successors(Some(ty), |ty| ty.type_of());
    types.take(MAX_DEPTH).find(|ty| !wrappers.contains(&ty.tag()))?.definition()
}

/// The offset and the type of a member.
fn member<'b>(record: Die<'b>, name: &str) -> Option<(u32, Die<'b>)> {
    let member = element(record)?.children().find(|member| member.name() == Some(name))?;
    let offset = member.unsigned(gimli::DW_AT_data_member_location)?;
    Some((offset.try_into().ok()?, member.type_of()?))
}

impl CortexM {
    /// The name of the task that runs outside of handlers, if there is one and it has a name.
    pub(super) fn task_name(&mut self) -> Option<String> {
        let TaskNames { current, has_started, offset, is_pointer } = self.firmware.task_names?;
        has_started.map_or(Some(1), |flag| self.non_zero_word(flag))?;
        let place = self.non_zero_word(current)?.checked_add(offset)?;
        let start = if is_pointer { self.non_zero_word(place)? } else { place };
        let words = (start & !3..).step_by(4).map_while(|at| self.followed_word(at));
        let bytes = words.flat_map(u32::to_le_bytes).skip(start as usize % 4).take(LONGEST_NAME);
        let name: Vec<_> = bytes.take_while(|&byte| byte != 0).collect();
        (!name.is_empty()).then(|| String::from_utf8_lossy(&name).into_owned())
    }

    fn non_zero_word(&mut self, at: u32) -> Option<u32> {
        self.followed_word(at).filter(|&word| word != 0)
    }

    /// Before the start-up code has run, the kernel's pointers may lead anywhere.
    fn followed_word(&mut self, at: u32) -> Option<u32> {
        let (at, mut bytes) = (Address(at.into()), [0; 4]);
        let access = self.map.follow(at, bytes.len()).ok()?;
        self.read_with(at, &mut bytes, access).ok().map(|()| u32::from_le_bytes(bytes))
    }
}
