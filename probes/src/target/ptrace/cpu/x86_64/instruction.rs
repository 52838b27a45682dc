//! An instruction that a breakpoint has displaced, and how it can still be carried out.

use iced_x86::{
    Code, ConditionCode, Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind,
    Register,
};
use nix::libc::user_regs_struct;

pub use crate::target::ptrace::cpu::Kind;
use crate::target::ptrace::memory::Memory;

pub const INT3: u8 = 0xcc;
pub const LONGEST: usize = 15;
/// `jmp [rip]`, to the address that follows it.
const JUMP_ABSOLUTE: [u8; 6] = [0xff, 0x25, 0, 0, 0, 0];

/// A kind of branch to a place that the instruction itself gives.
#[derive(Clone, Copy)]
pub enum Jump {
    Always,
    /// With this condition code.
    If(u8),
    Call,
}

#[derive(Clone, Debug)]
pub struct Displaced {
    decoded: Instruction,
    bytes: [u8; LONGEST],
    displacement_at: usize,
    pub kind: Kind,
}

impl Displaced {
    pub fn decode(address: u64, code: &[u8]) -> Option<Self> {
        let mut decoder = Decoder::with_ip(64, code, address, DecoderOptions::NONE);
        let decoded = decoder.decode();
        if decoded.is_invalid() {
            return None;
        }
        let mut bytes = [0; LONGEST];
        bytes.get_mut(..decoded.len())?.copy_from_slice(code.get(..decoded.len())?);
        let displacement_at = decoder.get_constant_offsets(&decoded).displacement_offset();
        Some(Self { decoded, bytes, displacement_at, kind: classify(&decoded) })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.decoded.len()]
    }

    /// If it is a direct branch, its kind and its target.
    pub fn jump(&self) -> Option<(Jump, u64)> {
        let decoded = &self.decoded;
        let jump = match decoded.code() {
            Code::Call_rel32_64 => Jump::Call,
            _ if decoded.is_jmp_short_or_near() => Jump::Always,
            // The decoder numbers conditions as the processor does, but from one.
            _ if decoded.is_jcc_short_or_near() => Jump::If(decoded.condition_code() as u8 - 1),
            _ => return None,
        };
        Some((jump, decoded.near_branch_target()))
    }

    pub fn length(&self) -> u64 {
        self.decoded.len() as u64
    }

    pub fn is_call(&self) -> bool {
        self.decoded.mnemonic() == Mnemonic::Call
    }

    pub fn can_move(&self) -> bool {
        matches!(self.kind, Kind::Plain | Kind::Unsteppable | Kind::SystemCall)
    }

    /// The address from which a copy may not be too far.
    pub fn anchor(&self) -> Option<u64> {
        self.decoded.is_ip_rel_memory_operand().then(|| self.decoded.ip_rel_memory_address())
    }

    /// Code for `slot` that does the same, and then jumps to the next instruction.
    pub fn copy_for(&self, slot: u64) -> Option<Vec<u8>> {
        let mut code = self.bytes.get(..self.decoded.len())?.to_vec();
        if let Some(anchor) = self.anchor() {
            let distance = i32::try_from(anchor.wrapping_sub(slot + self.length()) as i64).ok()?;
            let field = code.get_mut(self.displacement_at..self.displacement_at + 4)?;
            field.copy_from_slice(&distance.to_le_bytes());
        }
        code.extend(JUMP_ABSOLUTE);
        code.extend(self.decoded.next_ip().to_le_bytes());
        Some(code)
    }

    /// Carries out the instruction if it is one that an empty function starts with. The shadow
    /// stack, if `has_shadow_stack`, would not follow a return.
    pub fn begin_empty_function(
        &self,
        registers: &mut user_regs_struct,
        memory: &Memory,
        has_shadow_stack: impl FnOnce() -> bool,
    ) -> Option<()> {
        (registers.rip, registers.rsp) = match self.decoded.code() {
            Code::Endbr64 => (self.decoded.next_ip(), registers.rsp),
            Code::Retnq if !has_shadow_stack() => {
                (memory.word(registers.rsp).ok()?, registers.rsp + 8)
            }
            _ => return None,
        };
        Some(())
    }

    /// Carries out a [`Kind::Branch`]. If it would fault, nothing is changed or returned.
    pub fn branch(&self, registers: &mut user_regs_struct, memory: &Memory) -> Option<()> {
        let decoded = &self.decoded;
        let destination = match decoded.op0_kind() {
            OpKind::Register => value(registers, decoded.op0_register())?,
            OpKind::Memory => {
                let place = decoded.virtual_address(0, 0, |name, _, _| value(registers, name))?;
                memory.word(place).ok()?
            }
            _ if holds(decoded.condition_code(), registers.eflags) => decoded.near_branch_target(),
            _ => decoded.next_ip(),
        };
        // The processor faults at the branch itself if its destination is not canonical.
        if destination >> 47 != 0 {
            return None;
        }
        if self.is_call() {
            let top = registers.rsp.wrapping_sub(8);
            memory.write(top, &decoded.next_ip().to_le_bytes()).ok()?;
            registers.rsp = top;
        }
        registers.rip = destination;
        Some(())
    }
}

fn classify(decoded: &Instruction) -> Kind {
    let repeats = decoded.has_rep_prefix() || decoded.has_repne_prefix();
    match decoded.code() {
        Code::Int3 if decoded.len() == 1 => Kind::Trap,
        Code::Syscall => Kind::SystemCall,
        Code::Int_imm8 if decoded.immediate8() == 0x80 => Kind::SystemCall,
        Code::Pushfq | Code::Pushfw => Kind::Unsteppable,
        Code::Call_rel32_64 | Code::Call_rm64 => Kind::Branch,
        _ if decoded.is_jmp_short_or_near() || decoded.is_jcc_short_or_near() => Kind::Branch,
        _ if decoded.is_string_instruction() && repeats => Kind::Unsteppable,
        _ => match decoded.flow_control() {
            FlowControl::Next
            | FlowControl::Return
            | FlowControl::IndirectBranch
            | FlowControl::Interrupt
            | FlowControl::Exception => Kind::Plain,
            _ => Kind::Fixed,
        },
    }
}

fn holds(condition: ConditionCode, flags: u64) -> bool {
    let [carry, parity, zero, sign, overflow] = [0, 2, 6, 7, 11].map(|bit| flags >> bit & 1 == 1);
    match condition {
        ConditionCode::None => true,
        ConditionCode::o => overflow,
        ConditionCode::no => !overflow,
        ConditionCode::b => carry,
        ConditionCode::ae => !carry,
        ConditionCode::e => zero,
        ConditionCode::ne => !zero,
        ConditionCode::be => carry || zero,
        ConditionCode::a => !carry && !zero,
        ConditionCode::s => sign,
        ConditionCode::ns => !sign,
        ConditionCode::p => parity,
        ConditionCode::np => !parity,
        ConditionCode::l => sign != overflow,
        ConditionCode::ge => sign == overflow,
        ConditionCode::le => zero || sign != overflow,
        ConditionCode::g => !zero && sign == overflow,
    }
}

/// A register's value, or a segment's base.
fn value(all: &user_regs_struct, register: Register) -> Option<u64> {
    Some(match register {
        Register::RAX => all.rax,
        Register::RCX => all.rcx,
        Register::RDX => all.rdx,
        Register::RBX => all.rbx,
        Register::RSP => all.rsp,
        Register::RBP => all.rbp,
        Register::RSI => all.rsi,
        Register::RDI => all.rdi,
        Register::R8 => all.r8,
        Register::R9 => all.r9,
        Register::R10 => all.r10,
        Register::R11 => all.r11,
        Register::R12 => all.r12,
        Register::R13 => all.r13,
        Register::R14 => all.r14,
        Register::R15 => all.r15,
        Register::FS => all.fs_base,
        Register::GS => all.gs_base,
        Register::CS | Register::DS | Register::ES | Register::SS => 0,
        _ => return None,
    })
}
