//! Finds names by some of their letters, in order.

/// The indices of the names that fit `query`, the best first. Letter case and spaces do not count.
pub(super) fn rank<'a>(query: &str, names: impl Iterator<Item = &'a str>) -> Vec<usize> {
    let query = query.to_lowercase().replace(' ', "");
    let scored = names.enumerate().filter_map(|(index, name)| Some((cost(&query, name)?, index)));
    let mut scored: Vec<_> = scored.collect();
    scored.sort_unstable();
    scored.into_iter().map(|(_, index)| index).collect()
}

/// A whole stretch beats letters that begin words, and those beat any others. Then short names win.
fn cost(query: &str, name: &str) -> Option<(usize, usize)> {
    if query.is_empty() {
        return Some((0, 0));
    }
    let lower = name.to_lowercase();
    let begins_word = |at: usize| !lower[..at].ends_with(char::is_alphanumeric);
    if let Some(at) = lower.rfind(query) {
        return Some((usize::from(!begins_word(at)), name.len()));
    }
    let (mut cost, mut next) = (2, 0);
    for letter in query.chars() {
        let at = next + lower[next..].find(letter)?;
        let starts_later_word =
            || lower[at..].match_indices(letter).any(|it| begins_word(at + it.0));
        cost += if at == next {
            0
        } else if starts_later_word() {
            1
        } else {
            3
        };
        next = at + letter.len_utf8();
    }
    Some((cost, name.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stretches_and_beginnings_of_words_come_first() {
        let names = ["unlabelled_data", "login_button_action", "main", "Bank::Größe", "globals"];
        let found = |query| rank(query, names.into_iter()).into_iter().map(|at| names[at]);
        assert!(found("lba").eq(["login_button_action", "globals", "unlabelled_data"]));
        assert!(found("AI").eq(["main", "login_button_action"]));
        assert!(found("bank grö").eq(["Bank::Größe"]));
        assert!(found("").eq(names));
    }
}
