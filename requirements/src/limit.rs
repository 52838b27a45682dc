/// Why a check could not finish. Past a limit nothing is claimed, either way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Limit {
    /// The diagram, or its product with a check, has too many states.
    #[error("it needs more room than the limit of {0} states gives")]
    States(usize),
    /// Some actors are too many different turns of a loop ahead of others.
    #[error("the actors of a loop have drifted too far apart to follow")]
    Drift,
    /// Labels that are written several times leave too many ways to read a run.
    #[error("the run can be read in more than {0} ways")]
    Readings(usize),
    /// A loop has too many combinations of branches to tell whether it is bounded.
    #[error("too many ways to split the actors of a loop")]
    Splits,
    /// The formula is too long or too deep.
    #[error("the formula has more than {length} words or more than {depth} levels")]
    Formula {
        /// The most names, operators and parentheses.
        length: usize,
        /// The deepest nesting.
        depth: usize,
    },
    /// The formula's automaton is too large.
    #[error("the automaton of the formula is too large to build")]
    Automaton,
    /// The exported text would be too large to be of use.
    #[error("the model would be larger than {0} MB")]
    Export(usize),
}
