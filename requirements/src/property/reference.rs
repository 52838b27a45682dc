//! For tests: random formulas, and their meaning read off the definition with no automaton.

use fastrand::Rng;

/// A formula's text, and its truth at a position of a trace.
pub(crate) struct Sample {
    pub(crate) text: String,
    truth: Box<Truth>,
}

type Truth = dyn Fn(&[&str], usize) -> bool;

impl Sample {
    pub(crate) fn random(rng: &mut Rng, names: &[String], depth: usize) -> Self {
        if depth == 0 {
            let name = names[rng.usize(..names.len())].clone();
            let text = format!("\"{name}\"");
            return Self { text, truth: Box::new(move |t, i| t.get(i) == Some(&name.as_str())) };
        }
        let Self { text: left, truth: a } = Self::random(rng, names, depth - 1);
        let other_depth = rng.usize(..depth);
        let Self { text: right, truth: b } = Self::random(rng, names, other_depth);
        let operator = ["!", "X", "F", "G", "&", "|", "->", "<->", "U", "W"][rng.usize(..10)];
        let text = match operator {
            "!" | "X" | "F" | "G" => format!("({operator} {left})"),
            _ => format!("({left} {operator} {right})"),
        };
        let truth = move |t: &[&str], i: usize| {
            let until = || (i..t.len()).any(|k| b(t, k) && (i..k).all(|j| a(t, j)));
            let always = || (i..t.len()).all(|j| a(t, j));
            match operator {
                "!" => !a(t, i),
                "X" => i + 1 < t.len() && a(t, i + 1),
                "F" => (i..t.len()).any(|j| a(t, j)),
                "G" => always(),
                "&" => a(t, i) && b(t, i),
                "|" => a(t, i) || b(t, i),
                "->" => !a(t, i) || b(t, i),
                "<->" => a(t, i) == b(t, i),
                "U" => until(),
                _ => until() || always(),
            }
        };
        Self { text, truth: Box::new(truth) }
    }

    /// On the events of `trace` that the formula names.
    pub(crate) fn holds(&self, trace: &[impl AsRef<str>]) -> bool {
        let named = |name: &&str| self.text.contains(&format!("\"{name}\""));
        (self.truth)(&trace.iter().map(AsRef::as_ref).filter(named).collect::<Vec<_>>(), 0)
    }
}
