//! Where the bits of a value are.

use std::rc::Rc;

use crate::plan::{BinaryOp, Expr, Reason, When};

/// Where a value's bits are, or why they are nowhere.
#[derive(Clone, Debug, PartialEq)]
pub enum Place {
    /// In memory, at the address that the plan yields.
    Memory(When, Expr),
    /// In the low end of the integer that the plan yields.
    Bits(Expr),
    /// Spread over several places.
    Pieces(Rc<[Piece]>),
    /// A pointer that the compiler removed, although it kept what it points to.
    PointerTo(Rc<Place>),
    /// Nowhere.
    Missing(Reason),
}

/// Some of a value's bits.
#[derive(Clone, Debug, PartialEq)]
pub struct Piece {
    /// The first of them.
    pub start: u64,
    /// Their number.
    pub width: u64,
    /// Where they are.
    pub place: Place,
}

impl Piece {
    fn end(&self) -> u64 {
        self.start.saturating_add(self.width)
    }
}

impl Place {
    /// Nowhere, for that reason.
    pub fn missing(reason: impl Into<Reason>) -> Self {
        Self::Missing(reason.into())
    }

    /// A constant.
    pub(super) fn of_bytes(bytes: &[u8]) -> Self {
        let pieces = (0..).step_by(64).zip(bytes.chunks(8)).map(|(start, bytes)| {
            let value = Expr::integer(super::layout::little_endian(bytes) as u64);
            Piece { start, width: 8 * bytes.len() as u64, place: Self::Bits(value) }
        });
        Self::Pieces(pieces.collect())
    }

    /// The place of `width` of these bits, from `start` on.
    pub fn slice(&self, start: u64, width: u64) -> Self {
        let end = start.saturating_add(width);
        match self {
            Self::Memory(when, address) if start.is_multiple_of(8) => {
                Self::Memory(*when, address.clone().offset(start / 8))
            }
            Self::Memory(..) => {
                Self::Bits(self.slice(start / 8 * 8, end).integer(start % 8, width, false))
            }
            Self::Bits(_) | Self::PointerTo(_) if start == 0 => self.clone(),
            Self::Bits(_) if end <= 128 => Self::Bits(self.integer(start, width, false)),
            Self::Bits(_) | Self::PointerTo(_) => Self::missing(partly_lost()),
            Self::Missing(_) => self.clone(),
            Self::Pieces(pieces) => {
                let overlapping =
                    pieces.iter().filter(|piece| piece.start < end && start < piece.end());
                let cut = overlapping.map(|piece| {
                    let (from, to) = (piece.start.max(start), piece.end().min(end));
                    let place = piece.place.slice(from - piece.start, to - from);
                    Piece { start: from - start, width: to - from, place }
                });
                match cut.collect::<Vec<_>>().as_slice() {
                    [only] if only.width == width => only.place.clone(),
                    several => Self::Pieces(several.into()),
                }
            }
        }
    }

    /// The integer in `width` of these bits, from `start` on.
    pub fn integer(&self, start: u64, width: u64, signed: bool) -> Expr {
        let end = start.saturating_add(width);
        if end > 128 || width == 0 {
            return Expr::unknown("a value of that size cannot be read as one number");
        }
        let (shift, bits) = (start as u8, width as u8);
        match self {
            Self::Memory(when, address)
                if start == 0 && width.is_multiple_of(8) && (signed || width < 128) =>
            {
                address.clone().load(*when, bits / 8, signed)
            }
            Self::Memory(when, address) => {
                address.clone().load(*when, end.div_ceil(8) as u8, false).bits(shift, bits, signed)
            }
            Self::Bits(value) => value.clone().bits(shift, bits, signed),
            Self::PointerTo(_) => {
                Expr::unknown("the pointer is optimised out, though not what it points to")
            }
            Self::Missing(reason) => Expr::unknown(reason.clone()),
            Self::Pieces(_) => match self.slice(start, width) {
                Self::Pieces(pieces) => assemble(&pieces, width).bits(0, bits, signed),
                whole => whole.integer(0, width, signed),
            },
        }
    }

    /// The same place, with `change` applied to each plan in it.
    pub fn map(&self, change: &impl Fn(Expr) -> Expr) -> Self {
        match self {
            Self::Memory(when, address) => Self::Memory(*when, change(address.clone())),
            Self::Bits(value) => Self::Bits(change(value.clone())),
            Self::Pieces(pieces) => {
                let changed =
                    pieces.iter().map(|piece| Piece { place: piece.place.map(change), ..*piece });
                Self::Pieces(changed.collect())
            }
            Self::PointerTo(target) => Self::PointerTo(Rc::new(target.map(change))),
            Self::Missing(_) => self.clone(),
        }
    }

    /// The address of the bits.
    pub fn address(&self) -> Expr {
        match self {
            Self::Memory(_, address) => address.clone(),
            Self::Missing(reason) => Expr::unknown(reason.clone()),
            _ => Expr::unknown("the value has no address: it is kept in registers"),
        }
    }
}

fn partly_lost() -> Reason {
    "a part of the value is optimised out".into()
}

fn assemble(pieces: &[Piece], width: u64) -> Expr {
    if pieces.iter().fold(0u64, |sum, piece| sum.saturating_add(piece.width)) != width {
        return Expr::unknown(partly_lost());
    }
    // The top piece is signed, so that all 128 bits fit.
    let shifted = pieces.iter().map(|piece| {
        let value = piece.place.integer(0, piece.width, piece.end() == width);
        value.binary(BinaryOp::ShiftLeft, Expr::integer(piece.start))
    });
    shifted
        .reduce(|low, high| low.binary(BinaryOp::BitOr, high))
        .unwrap_or_else(|| Expr::unknown(partly_lost()))
}
