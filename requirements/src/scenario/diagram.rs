use crate::report::{Mark, Sequence, SequenceMessage};
use crate::{Diagnostic, Span};

/// A set of actors, one bit each.
pub(crate) type Actors = u128;

pub(super) const MAX_ACTORS: usize = Actors::BITS as usize;

/// A sequence diagram, with every `ref` replaced by what it refers to.
#[derive(Debug)]
pub struct Diagram {
    pub(super) name: String,
    pub(super) actors: Vec<String>,
    pub(super) labels: Vec<String>,
    pub(super) arrows: Vec<Arrow>,
    pub(crate) sites: Vec<Site>,
    pub(crate) branches: Vec<Branch>,
    pub(super) warnings: Vec<Diagnostic>,
    pub(super) root: Part,
}

/// A message between particular actors, however often it is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Arrow {
    pub(super) label: u32,
    /// `None` outside the diagram. An arrow has at least one end inside.
    pub(super) from: Option<usize>,
    pub(super) to: Option<usize>,
    /// The further receivers of a message that has several.
    pub(super) also_to: Actors,
}

/// One place where a message is written.
#[derive(Debug)]
pub(crate) struct Site {
    pub(crate) arrow: u32,
    /// The innermost branch that holds it.
    pub(crate) branch: Option<usize>,
    pub(crate) span: Span,
}

/// An operand of a fragment.
#[derive(Debug)]
pub(crate) struct Branch {
    pub(crate) parent: Option<usize>,
    /// Whether an execution may take it or leave it, which is not so in a `par` or a plain `group`.
    pub(crate) is_choice: bool,
    /// The line that opens it, and where that is written.
    pub(crate) text: String,
    pub(crate) span: Span,
}

#[derive(Clone, Debug)]
pub(super) enum Part {
    /// A site. One that comes before a `break` in a loop is in two parts.
    Message(usize),
    Sequence(Vec<Self>),
    /// `opt` is an `alt` with an empty operand.
    Alt(Vec<Self>),
    Par(Vec<Self>),
    Loop {
        branch: usize,
        body: Box<Self>,
    },
    /// No message from another operand of a `par` comes between its first and its last, if that
    /// message touches any of its actors.
    Critical {
        actors: Actors,
        body: Box<Self>,
    },
}

impl Diagram {
    /// Its title, or the name of its file.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The distinct labels of its messages, in the order of their first use.
    pub fn messages(&self) -> &[String] {
        &self.labels
    }

    /// A warning for each `ref` that names no diagram, and each include that was not fetched.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }

    /// The same, each on one line for a result.
    pub(crate) fn left_out(&self) -> Vec<String> {
        let line = |warning: &Diagnostic| {
            let place = warning.place.iter().map(|place| format!("{place}: "));
            place.collect::<String>() + &warning.message
        };
        self.warnings.iter().map(line).collect()
    }

    /// The index of an arrow's label among [`messages`](Self::messages).
    pub(crate) fn label_of(&self, arrow: u32) -> usize {
        self.arrows[arrow as usize].label as usize
    }

    pub(super) fn actors_at(&self, site: usize) -> Actors {
        self.arrows[self.sites[site].arrow as usize].actors()
    }

    /// A drawing of these arrows, among the actors that they touch.
    pub(crate) fn sequence(&self, arrows: impl IntoIterator<Item = (u32, Mark)>) -> Sequence {
        let arrows: Vec<_> =
            arrows.into_iter().map(|(arrow, mark)| (self.arrows[arrow as usize], mark)).collect();
        let touched = arrows.iter().fold(0, |all, (arrow, _)| all | arrow.actors());
        let column = |actor: usize| (touched & ((1 << actor) - 1)).count_ones() as usize;
        let message = |(arrow, mark): (Arrow, Mark)| SequenceMessage {
            label: self.labels[arrow.label as usize].clone(),
            from: arrow.from.map(column),
            to: arrow.to.map(column),
            mark,
        };
        Sequence {
            actors: self.names_of(touched),
            messages: arrows.into_iter().map(message).collect(),
            ..Sequence::default()
        }
    }

    pub(super) fn names_of(&self, actors: Actors) -> Vec<String> {
        members(actors).map(|actor| self.actors[actor].clone()).collect()
    }
}

impl Arrow {
    pub(super) fn actors(&self) -> Actors {
        self.from.into_iter().chain(self.to).fold(self.also_to, |all, actor| all | 1 << actor)
    }
}

impl Part {
    pub(super) const NOTHING: Self = Self::Sequence(Vec::new());

    pub(super) fn one_of(parts: Vec<Self>) -> Self {
        <[Self; 1]>::try_from(parts).map_or_else(Self::Alt, |[only]| only)
    }

    pub(super) fn children(&self) -> &[Self] {
        match self {
            Self::Message(_) => &[],
            Self::Sequence(parts) | Self::Alt(parts) | Self::Par(parts) => parts,
            Self::Loop { body, .. } | Self::Critical { body, .. } => std::slice::from_ref(body),
        }
    }

    /// Calls `visit` on this part and all within it, in the order written.
    pub(super) fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        self.children().iter().for_each(|child| child.walk(visit));
    }

    pub(super) fn sites(&self) -> Vec<usize> {
        let mut sites = Vec::new();
        self.walk(&mut |part| {
            if let Self::Message(site) = part {
                sites.push(*site);
            }
        });
        sites
    }
}

pub(super) fn members(mut actors: Actors) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = actors.trailing_zeros() as usize;
        actors &= actors.checked_sub(1)?;
        Some(lowest)
    })
}

impl Diagram {
    /// Differs between diagrams that allow other executions.
    pub(crate) fn fingerprint(&self) -> String {
        let arrows: Vec<_> = self.sites.iter().map(|it| self.arrows[it.arrow as usize]).collect();
        let meaning = format!("{:?}", (&self.labels, arrows, &self.root));
        format!("diagram {:08x}", crate::import::id::hash(&meaning))
    }
}
