//! The `#[test]` attribute of the `harness` crate.

use proc_macro::{TokenStream, TokenTree};

/// Registers the function with the harness, together with the reason of any `#[ignore]`.
#[proc_macro_attribute]
pub fn test(_: TokenStream, function: TokenStream) -> TokenStream {
    let mut tokens: Vec<_> = function.into_iter().collect();
    let ignore = tokens.iter().enumerate().find_map(|(index, token)| {
        let TokenTree::Group(attribute) = token else { return None };
        let text = attribute.stream().to_string();
        let reason = text.strip_prefix("ignore")?.trim_start().strip_prefix('=')?;
        Some((index, format!("Some({reason})")))
    });
    if let Some((index, _)) = ignore {
        // The attribute is a `#` and a group.
        tokens.drain(index - 1..=index);
    }
    let reason = ignore.map_or("None".to_owned(), |(_, reason)| reason);
    let name = tokens.iter().map(ToString::to_string).skip_while(|word| word != "fn").nth(1);
    let registration = format!("::harness::register!({}, {reason});", name.unwrap_or_default());
    tokens.into_iter().chain(registration.parse::<TokenStream>().unwrap_or_default()).collect()
}
