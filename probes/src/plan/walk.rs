//! Lists the entries of linked and hashed containers, which may be cyclic or half-written.

use super::{Evaluated, Expr, Interpreter, MAX_ENTRIES, Reason, When};

/// No sound tree with [`MAX_ENTRIES`] entries is deeper.
const MAX_DEPTH: usize = 64;

/// A run of entries, each of two numbers.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Walk {
    /// How the entries are found.
    pub shape: Shape,
    /// The state in which they are.
    pub when: When,
    /// The size of the container's pointers.
    pub pointer_size: u8,
    /// Where to begin.
    pub start: Expr,
    /// A second number that the shape needs, if it says so.
    pub extent: Expr,
    /// How many entries there are. A container that has another number is unknown.
    pub count: Expr,
}

/// How a [`Walk`] finds its entries. Their second number counts them from zero, unless it says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "each variant's comment names its fields")]
pub enum Shape {
    /// The integers from `start` on.
    Range,
    /// The nodes of a list, each with a pointer at offset `next`, up to the address `extent`.
    Chain { next: u64 },
    /// The nodes of a binary tree in order, each with pointers at offsets `left` and `right`.
    Tree { left: u64, right: u64 },
    /// The full buckets of a Swiss table, of `stride` bytes each and below its `extent` control bytes.
    Swiss { stride: u64 },
    /// The address of each key and of its value in a B-tree of height `extent`.
    BTree(BTreeLayout),
    /// The `extent` buckets of a `QHash`, in spans of `stride` bytes. Each span has a byte for each
    /// bucket, which is an index into the array that its pointer at offset `entries` leads to.
    Spans { stride: u64, entries: u64, entry_size: u64 },
}

impl Shape {
    /// The buckets in one of [`Self::Spans`].
    pub const SPAN_BUCKETS: u64 = 128;
}

/// Offsets within the nodes of a B-tree, and the sizes of what they hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the names say it")]
pub struct BTreeLayout {
    pub length: u64,
    pub capacity: u64,
    pub keys: u64,
    pub key_size: u64,
    pub values: u64,
    pub value_size: u64,
    pub edges: u64,
}

impl Walk {
    /// The `count` integers from `start` on.
    pub fn range(start: Expr, count: Expr) -> Self {
        let extent = Expr::integer(0);
        Self { shape: Shape::Range, when: When::Now, pointer_size: 0, start, extent, count }
    }

    /// Whether it follows pointers, rather than counts.
    pub fn is_in_memory(&self) -> bool {
        self.shape != Shape::Range
    }

    pub(super) fn reads(&self) -> Option<When> {
        self.is_in_memory().then_some(self.when)
    }
}

pub(super) fn inconsistent() -> Reason {
    "the container is inconsistent: it is being changed, or is not initialised".into()
}

struct Walker<'w, 'a> {
    interpreter: &'w mut Interpreter<'a>,
    walk: &'w Walk,
    count: usize,
    entries: Vec<[i128; 2]>,
}

/// The entries of a walk that is not a range.
pub(super) fn entries(interpreter: &mut Interpreter, walk: &Walk) -> Evaluated<Vec<[i128; 2]>> {
    let count = interpreter.integer(&walk.count)?;
    if count == 0 {
        return Ok(Vec::new());
    }
    if count > MAX_ENTRIES.into() {
        return Err(format!("the container has more than {MAX_ENTRIES} entries").into());
    }
    let count = usize::try_from(count).map_err(|_| inconsistent())?;
    let (start, extent) = (interpreter.address(&walk.start)?, interpreter.address(&walk.extent)?);
    let mut walker = Walker { interpreter, walk, count, entries: Vec::new() };
    match walk.shape {
        Shape::Range => {}
        Shape::Chain { next } => walker.chain(start, extent, next)?,
        Shape::Tree { left, right } => walker.tree(start, [left, right], 0)?,
        Shape::Swiss { stride } => walker.swiss(start, extent, stride)?,
        Shape::BTree(layout) => walker.b_tree(start, extent, &layout)?,
        Shape::Spans { .. } if extent > 16 * MAX_ENTRIES => return Err(inconsistent()),
        Shape::Spans { stride, entries, entry_size } => {
            for index in 0..extent.div_ceil(Shape::SPAN_BUCKETS) {
                walker.span(start.wrapping_add(index.wrapping_mul(stride)), entries, entry_size)?;
            }
        }
    }
    if walker.entries.len() == count { Ok(walker.entries) } else { Err(inconsistent()) }
}

impl Walker<'_, '_> {
    fn push(&mut self, first: u64, second: Option<u64>) -> Evaluated<()> {
        if self.entries.len() == self.count {
            return Err(inconsistent());
        }
        self.entries.push([first.into(), second.unwrap_or(self.entries.len() as u64).into()]);
        Ok(())
    }

    fn load(&mut self, node: u64, offset: u64, size: u8) -> Evaluated<u64> {
        Ok(self.interpreter.load(self.walk.when, node.wrapping_add(offset), size)? as u64)
    }

    fn pointer(&mut self, node: u64, offset: u64) -> Evaluated<u64> {
        self.load(node, offset, self.walk.pointer_size)
    }

    fn chain(&mut self, mut node: u64, end: u64, next: u64) -> Evaluated<()> {
        while node != end {
            self.push(node, None)?;
            node = self.pointer(node, next)?;
        }
        Ok(())
    }

    fn tree(&mut self, node: u64, sides: [u64; 2], depth: usize) -> Evaluated<()> {
        if node == 0 {
            return Ok(());
        }
        if depth > MAX_DEPTH {
            return Err(inconsistent());
        }
        let (left, right) = (self.pointer(node, sides[0])?, self.pointer(node, sides[1])?);
        self.tree(left, sides, depth + 1)?;
        self.push(node, None)?;
        self.tree(right, sides, depth + 1)
    }

    fn swiss(&mut self, control: u64, buckets: u64, stride: u64) -> Evaluated<()> {
        if !buckets.is_power_of_two() || buckets > 16 * MAX_ENTRIES {
            return Err(inconsistent());
        }
        let mut bytes = vec![0; buckets as usize];
        self.interpreter.read(self.walk.when, control, &mut bytes)?;
        for (number, _) in (1u64..).zip(bytes).filter(|(_, byte)| byte & 0x80 == 0) {
            self.push(control.wrapping_sub(number.wrapping_mul(stride)), None)?;
        }
        Ok(())
    }

    fn span(&mut self, span: u64, entries: u64, entry_size: u64) -> Evaluated<()> {
        const UNUSED: u8 = 0xff;
        let mut indices = [0; Shape::SPAN_BUCKETS as usize];
        self.interpreter.read(self.walk.when, span, &mut indices)?;
        let entries = self.pointer(span, entries)?;
        for index in indices.into_iter().filter(|&index| index != UNUSED) {
            self.push(entries.wrapping_add(entry_size.wrapping_mul(index.into())), None)?;
        }
        Ok(())
    }

    fn b_tree(&mut self, node: u64, height: u64, layout: &BTreeLayout) -> Evaluated<()> {
        let length = self.load(node, layout.length, 2)?;
        if length > layout.capacity || height > MAX_DEPTH as u64 {
            return Err(inconsistent());
        }
        for index in 0..=length {
            let element = |array: u64, size: u64| array.wrapping_add(index.wrapping_mul(size));
            if height > 0 {
                let child =
                    self.pointer(node, element(layout.edges, self.walk.pointer_size.into()))?;
                self.b_tree(child, height - 1, layout)?;
            }
            if index < length {
                let key = node.wrapping_add(element(layout.keys, layout.key_size));
                let value = node.wrapping_add(element(layout.values, layout.value_size));
                self.push(key, Some(value))?;
            }
        }
        Ok(())
    }
}
