//! Checks a region against what the source says of the node's surroundings.

use super::error::Refusal;
use super::region::Region;
use super::sources::Annotated;
use crate::source::{Jump, Kind, Language, Node, Part};

/// A label that `goto` can reach.
fn is_label(node: Node<'_>) -> bool {
    node.kind() == Kind::Labelled && !matches!(node.words().next(), Some(b"case" | b"default"))
}

/// The loops that repeat `node`, innermost first.
fn loops_around(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let repeated =
        node.lineage().zip(node.enclosing()).filter(|(inner, _)| inner.part() != Part::Initialiser);
    repeated.map(|(_, outer)| outer).filter(|outer| outer.kind() == Kind::Loop)
}

/// The jumps by which control can leave `node`.
pub fn escapes(node: Node<'_>) -> impl Iterator<Item = Jump> {
    node.same_frame().filter_map(move |inner| {
        let jump = match inner.kind() {
            Kind::Jump(jump) => jump,
            Kind::Question => Jump::Return,
            _ => return None,
        };
        let is_labelled = inner.words().nth(1) == Some(b"'");
        let mut around = inner.enclosing().take_while(|outer| node.contains(*outer));
        let stays = match jump {
            Jump::Return => false,
            Jump::Goto => node
                .same_frame()
                .any(|label| is_label(label) && label.words().next() == inner.words().nth(1)),
            _ if is_labelled => {
                around.any(|outer| outer.words().take(2).eq(inner.words().skip(1).take(2)))
            }
            Jump::Break if node.syntax.language != Language::Rust => {
                around.any(|outer| matches!(outer.kind(), Kind::Loop | Kind::Switch))
            }
            _ => around.any(|outer| outer.kind() == Kind::Loop),
        };
        (!stays).then_some(jump)
    })
}

/// Whether the node may start with a loop of its own, given its first instruction.
pub fn may_start_with_loop(source: &Annotated, node: Node<'_>, head: usize) -> bool {
    let Some((first, at)) = source.node(head).zip(source.offsets[head]) else { return true };
    let code = &source.host.code;
    let is_called =
        |name: &[u8]| (0..code.len()).any(|index| code.callee_name(index) == Some(name));
    let may_be_macro = |inner: Node<'_>| match (inner.kind(), inner.callee()) {
        (Kind::Macro, Some((name, _))) => !crate::source::Syntax::is_standard_macro(name),
        _ if source.syntax.language == Language::Rust => false,
        (Kind::Call, Some((name, start))) => {
            start == at && start == inner.span().start && !is_called(name)
        }
        (Kind::Atom, _) => inner.is_statement(),
        _ => false,
    };
    source.host.is_inlined(head)
        || first.lineage().take_while(|inner| node.contains(*inner)).any(may_be_macro)
        || first.kind() == Kind::Loop && node.contains(first)
        || loops_around(first).any(|outer| node.contains(outer))
        || node.same_frame().any(|inner| is_label(inner) && inner.span().start <= at)
}

/// Makes sure that the edges back to the head are all the node's own: every way round an outer loop must pass other code.
pub fn check_loop_header(
    source: &Annotated,
    node: Node<'_>,
    region: &Region<'_>,
) -> Result<(), Refusal> {
    let before = region.foreign_before();
    let all_before = |test: &dyn Fn(Node<'_>) -> bool| {
        before.iter().all(|index| index.and_then(|index| source.node(index)).is_some_and(test))
    };
    let after: Vec<usize> =
        region.exits().into_iter().flat_map(|exit| region.foreign_after(exit)).collect();
    let escapes: Vec<Jump> = escapes(node).filter(|jump| *jump != Jump::Return).collect();

    let labels = node
        .callable()
        .same_frame()
        .filter(|label| is_label(*label) && label.span().start < node.span().start);
    if let Some(label) = labels.last() {
        let is_preceded = all_before(&|other| {
            (label.span().start..node.span().start).contains(&other.span().start)
        });
        let is_followed = escapes.is_empty()
            && after.iter().any(|&index| source.offsets[index] >= Some(node.span().end));
        if !is_preceded && !is_followed {
            return Err(Refusal::SharedLoopHeader);
        }
    }
    let mut outer_loops = loops_around(node);
    let Some(outer) = outer_loops.next() else { return Ok(()) };
    let is_repeated =
        |other: Node<'_>| other == outer || loops_around(other).any(|around| around == outer);
    // Rust's `for` positions its test on the iterator.
    let always_tests = outer.words().find(|word| matches!(*word, b"for" | b"while" | b"loop"))
        == Some(b"for")
        && source.syntax.language == Language::Rust;
    let breaks_out =
        escapes.iter().all(|jump| *jump == Jump::Break) && outer_loops.next().is_none();
    let is_followed = after.iter().any(|&index| source.node(index).is_some_and(is_repeated));
    if always_tests || all_before(&is_repeated) || (escapes.is_empty() || breaks_out) && is_followed
    {
        Ok(())
    } else {
        Err(Refusal::SharedLoopHeader)
    }
}

/// Makes sure that the head runs on every execution: it must not stand in a branch of the node.
pub fn check_head(source: &Annotated, node: Node<'_>, head: usize) -> Result<(), Refusal> {
    let Some(first) = source.node(head).filter(|first| node.contains(*first)) else {
        return Ok(());
    };
    let is_exact = |inner: Node<'_>| {
        node.is_statement() && inner.parent().is_some_and(|parent| parent.kind() == Kind::Choice)
    };
    let in_branch = first
        .lineage()
        .take_while(|inner| *inner != node)
        .any(|inner| inner.part() == Part::Branch && !is_exact(inner));
    if in_branch { Err(Refusal::ConditionalEntry) } else { Ok(()) }
}

/// Makes sure that only code that can precede the node leads to its head.
pub fn check_predecessors(
    source: &Annotated,
    node: Node<'_>,
    region: &Region<'_>,
) -> Result<(), Refusal> {
    let code = region.code;
    let before = region.foreign_before();
    let nodes_before = || before.iter().flatten().filter_map(|&index| source.node(index));
    let in_return = |other: Node<'_>| {
        other
            .lineage()
            .any(|outer| outer.kind() == Kind::Jump(Jump::Return) && !outer.contains(node))
    };
    if node.core().kind() == Kind::Jump(Jump::Return) && nodes_before().any(in_return) {
        return Err(Refusal::Stray);
    }
    let callable = node.callable();
    let branch = node
        .lineage()
        .take_while(|inner| *inner != callable)
        .find(|inner| inner.part() == Part::Branch);
    let Some((branch, chooser)) = branch.zip(branch.and_then(Node::parent)) else { return Ok(()) };
    let decides = |index: usize| {
        code.is_branch(index) && source.is_in(index, chooser) && !source.is_in(index, branch)
    };
    if chooser.kind() == Kind::Choice
        || chooser.same_frame().any(is_label)
        || !(0..code.len()).any(decides)
    {
        return Ok(());
    }
    // Code from outside the function, such as a macro's, may stand anywhere.
    let can_precede = |other: Node<'_>| chooser.contains(other) || other.is_macro_definition();
    if before.contains(&None) || !nodes_before().all(can_precede) {
        Err(Refusal::Stray)
    } else {
        Ok(())
    }
}

/// gcc and rustc thread jumps even without optimisation. One counts only if a single way leads to it
/// in the source and in the code alike.
pub fn check_lone_jump(
    source: &Annotated,
    node: Node<'_>,
    region: &Region<'_>,
) -> Result<(), Refusal> {
    let code = region.code;
    let mut statement = node;
    let (origin, branches) = loop {
        let parent = statement.parent().ok_or(Refusal::SharedJump)?;
        match (parent.kind(), parent.children().take_while(|sibling| *sibling != statement).last())
        {
            (Kind::If, _) => break (parent, 1),
            (Kind::Block | Kind::Labelled, Some(previous))
                if matches!(previous.kind(), Kind::Statement | Kind::Declaration) =>
            {
                break (previous, 0);
            }
            (Kind::Block | Kind::Other, None) => statement = parent,
            _ => return Err(Refusal::SharedJump),
        }
    };
    let is_source = |index: usize| {
        source.is_in(index, origin)
            && !(branches == 1
                && origin
                    .children()
                    .any(|child| child.part() == Part::Branch && source.is_in(index, child)))
    };
    let is_lone = region.approaches().len() == 1
        && matches!(region.foreign_before()[..], [Some(only)] if is_source(only) && code.is_branch(only) == (branches == 1));
    if is_lone
        && (0..code.len()).filter(|&index| code.is_branch(index) && is_source(index)).count()
            == branches
    {
        Ok(())
    } else {
        Err(Refusal::SharedJump)
    }
}

/// Whether an exit may be another than the node's normal end, which leads on to a later statement of the same block.
pub fn is_early(source: &Annotated, node: Node<'_>, region: &Region<'_>, exit: usize) -> bool {
    let is_later = |index: &usize| {
        let other = source.node(*index).filter(|other| other.span().start >= node.span().end);
        other.zip(node.parent()).is_some_and(|(other, parent)| parent.contains(other))
    };
    let after = region.foreign_after(exit);
    after.is_empty() || !after.iter().all(is_later)
}
