//! The font Symbol, in which `m` shows as μ and `£` as ≤.

/// What it shows for `A` to `Z`, for `a` to `z`, and for the codes from 0xa1 on. `?` is a part of a bracket, or nothing.
const CAPITALS: &str = "ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ";
const SMALL: &str = "αβχδεφγηιϕκλμνοπθρστυϖωξψζ";
const UPPER_HALF: &str =
    "ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…??↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊〈®©™∑???????????〉∫";
const OTHERS: [(u8, char); 7] =
    [(b'"', '∀'), (b'$', '∃'), (b'\'', '∋'), (b'@', '≅'), (b'\\', '∴'), (b'^', '⊥'), (b'~', '∼')];

/// What `character` shows as. Word moves that font's codes to a private range, where they mean the same in any font.
pub(super) fn shown(character: char, is_symbol: bool) -> char {
    let code = match u32::from(character) {
        code @ 0xf020..=0xf0ff => code as u8,
        code @ ..=0xff if is_symbol => code as u8,
        _ => return character,
    };
    let found = match code {
        b'A'..=b'Z' => CAPITALS.chars().nth(usize::from(code - b'A')),
        b'a'..=b'z' => SMALL.chars().nth(usize::from(code - b'a')),
        0xa1.. => UPPER_HALF.chars().nth(usize::from(code - 0xa1)),
        _ => OTHERS.iter().find(|(own, _)| *own == code).map(|(_, shown)| *shown),
    };
    found.unwrap_or(char::from(code))
}
