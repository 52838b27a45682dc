//! Whether the thread at hand holds a lock.

use crate::architecture::{Architecture, Linux};
use crate::machine::Register;
use crate::plan::{BinaryOp, Expr, Op};
use crate::types::{Object, View};

const NO_OWNER: &str = "the lock is taken, and keeps no record of which thread has it";
const NOT_INHERITED: &str =
    "this thread took the lock before a fork, and a lock of this kind does not know it since";

/// Bits of the `__kind` of glibc's mutex.
const ROBUST: i32 = 16;
const INHERITS_PRIORITY: i32 = 32;
const SHARED: i32 = 128;

impl Object {
    /// Whether this thread holds the lock that this value is, points to or guards.
    pub fn is_held(&self) -> Option<Expr> {
        let of_target = || match self.held().1 {
            View::Pointer(pointer) => pointer.target.wrappers().iter().find_map(held),
            _ => None,
        };
        self.wrappers().iter().find_map(held).or_else(of_target)
    }
}

fn held(lock: &Object) -> Option<Expr> {
    let family = lock.ty.family();
    let (library, name) = (family.split("::").next()?, family.rsplit("::").next()?);
    let number = |field: &str| lock.inner_number(field);
    let is_taken = match (lock.ty.is_rust(), library, name) {
        (false, "std", "unique_lock" | "shared_lock") => {
            let owns = number("_M_owns").or_else(|| number("__owns_"))?;
            return Some(owns.and(guarded(lock)?));
        }
        (false, "std", "lock_guard") => return guarded(lock),
        // libc++ builds these from a mutex that it holds only for a moment.
        (false, "std", _) if lock.inner("__cv_").or_else(|| lock.inner("__gate1_")).is_some() => {
            Some(Expr::integer(true))
        }
        (false, "std", _) if name.ends_with("mutex") => return of_glibc(&lock.inner("__data")?),
        (false, ..) => return of_glibc(&lock.field("__data")?),
        (_, "std", "Mutex") => lock.field("inner")?.core().map(|state| state.number()),
        // The two highest bits say who waits.
        (_, "std", "RwLock") => {
            lock.field("inner")?.inner_number("state").map(|it| it.bits(0, 30, false))
        }
        (_, "lock_api", "Mutex") if is_parking_lot(lock) => {
            number("state").map(|it| it.bits(0, 1, false))
        }
        // The three lowest bits say who waits, and whether a reader may become a writer.
        (_, "lock_api", "RwLock") if is_parking_lot(lock) => {
            number("state").map(|it| it.binary(BinaryOp::ShiftRight, Expr::integer(3)))
        }
        // The lowest bit says whether the semaphore is closed.
        (_, "tokio", "Mutex" | "RwLock") if family.starts_with("tokio::sync") => {
            let all = if name == "Mutex" { Expr::integer(1) } else { lock.field("mr")?.number() };
            let permits = lock.field("s")?.inner_number("permits")?;
            Some(permits.binary(BinaryOp::ShiftRight, Expr::integer(1)).binary(BinaryOp::Less, all))
        }
        _ => return None,
    };
    let is_taken = is_taken.unwrap_or_else(|| Expr::unknown(super::unrecognised(&lock.ty)));
    Some(Expr::integer(false).only_if(is_taken.negated(), NO_OWNER))
}

fn is_parking_lot(lock: &Object) -> bool {
    lock.field("raw").is_some_and(|raw| raw.ty.family().starts_with("parking_lot::"))
}

fn guarded(guard: &Object) -> Option<Expr> {
    ["_M_device", "_M_pm", "__m_"].iter().find_map(|name| guard.field(name))?.is_held()
}

/// glibc notes the id of a mutex's owner, and of the writer of a lock that readers share.
fn of_glibc(data: &Object) -> Option<Expr> {
    let when = data.era.when();
    let thread = match data.ty.0.binary.architecture() {
        // The thread's control block has its id, as the process itself sees it.
        Architecture::X86_64 => {
            Expr::register(when, Linux::X86_64.thread_pointer).offset(0x2d0).load(when, 4, true)
        }
        // Here that block begins at a distance that changes with the version of glibc.
        Architecture::Aarch64 => Expr::register(when, Register::THREAD_ID),
        Architecture::Arm => return None,
    };
    // A fork copies a lock with the id that the thread had before.
    let is_inherited = |owner: &Expr, is_shared: Expr| {
        let is_copy = Expr::new(Op::IsCopyOf { when, thread: owner.clone() });
        owner.clone().is_set().and(is_shared.negated()).and(is_copy)
    };
    let unless_inherited = |it: Expr| Expr::integer(false).only_if(it.negated(), NOT_INHERITED);
    if let Some(owner) = data.field("__owner") {
        let kind = data.field("__kind")?.number();
        let has = |bits: i32| kind.clone().binary(BinaryOp::BitAnd, Expr::integer(bits)).is_set();
        // While it is inconsistent, only the lock word of a robust mutex has the owner.
        let in_word = data.field("__lock")?.number().bits(0, 30, false);
        let owner = has(ROBUST).select(in_word, owner.number());
        let is_inherited = is_inherited(&owner, has(SHARED));
        // The kinds with both or neither of the two lowest bits let any thread unlock them.
        let is_plain = has(1).equals(has(2)).and(has(ROBUST | INHERITS_PRIORITY).negated());
        let is_heir = is_plain.select(is_inherited.clone(), unless_inherited(is_inherited));
        return Some(owner.equals(thread).or(is_heir));
    }
    // The three lowest bits of the count of readers are flags, of which the lowest marks a writer's turn.
    let (writer, readers) =
        (data.field("__cur_writer")?.number(), data.field("__readers")?.number());
    let is_read =
        readers.clone().bits(0, 1, false).negated().and(readers.bits(3, 29, false).is_set());
    let is_heir = unless_inherited(is_inherited(&writer, data.field("__shared")?.number()));
    let is_reader = Expr::integer(false).only_if(is_read.negated(), NO_OWNER);
    Some(writer.equals(thread).or(is_heir).or(is_reader))
}
