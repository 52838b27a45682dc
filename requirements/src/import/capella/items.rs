//! The requirements that a model states: its functional exchanges and its add-on's objects.

use std::collections::HashMap;

use super::model::{Element, Layer, Model};
use super::scope::Scope;
use crate::Diagnostic;
use crate::import::relation::Relations;
use crate::import::rich::Prose;
use crate::import::text::one_line;
use crate::import::{ImportError, Item, Options, id};

/// Stands for an end of an exchange that the model has lost.
const MISSING_END: &str = "(missing function)";

/// All the requirements of `model`, in document order.
pub(in crate::import) fn items(
    model: &Model,
    options: &Options,
    warnings: &mut Vec<Diagnostic>,
    notes: &mut Vec<String>,
) -> Result<Vec<Item>, ImportError> {
    warnings.extend(model.warnings.iter().cloned());
    let mut reader = Reader {
        model,
        scope: Scope::new(model, options)?,
        performers: HashMap::new(),
        subjects: HashMap::new(),
        warnings,
    };
    reader.index_links();
    let items = model.elements().filter_map(|element| match element.class() {
        "FunctionalExchange" => Some(reader.exchange(element)),
        _ if is_requirement(element) => Some(reader.requirement(element)),
        _ => None,
    });
    let mut items: Vec<_> = items.collect();
    relations(model, options).apply(&mut items, notes);
    Ok(items)
}

/// What each layer has to import.
pub(in crate::import) fn contents(model: &Model) -> Vec<String> {
    let describe = |layer: Layer| {
        let elements = || model.elements().filter(|element| element.layer() == Some(layer));
        let exchanges = elements().filter(|it| it.class() == "FunctionalExchange").count();
        let requirements = elements().filter(|it| is_requirement(*it)).count();
        format!("{}: functional exchanges: {exchanges}, requirements: {requirements}", layer.code())
    };
    Layer::ALL.map(describe).into()
}

fn is_requirement(element: Element) -> bool {
    element.class() == "Requirement" && !element.package().ends_with("data.requirement")
}

/// The function at an end of an exchange: a port's owner or, in the operational layer, the end.
fn function_at(end: Element) -> Element {
    end.parent().filter(|_| end.class().ends_with("Port")).unwrap_or(end)
}

fn name_or_placeholder(element: Element) -> String {
    Some(element.name()).filter(|name| !name.is_empty()).unwrap_or_else(|| "(unnamed)".to_owned())
}

struct Reader<'m, 'w> {
    model: &'m Model,
    scope: Scope<'m>,
    /// The first component that each function is allocated to.
    performers: HashMap<Element<'m>, Element<'m>>,
    /// The elements that each requirement is related to.
    subjects: HashMap<Element<'m>, Vec<Element<'m>>>,
    warnings: &'w mut Vec<Diagnostic>,
}

impl<'m> Reader<'m, '_> {
    fn index_links(&mut self) {
        for link in self.model.with_libraries() {
            let Some(owner) = link.parent() else { continue };
            match link.class() {
                "ComponentFunctionalAllocation" => {
                    if let Some(function) = self.follow(link, "targetElement") {
                        self.performers.entry(function).or_insert(owner);
                    }
                }
                "CapellaOutgoingRelation" => {
                    if let Some(requirement) = self.follow(link, "target") {
                        self.subjects.entry(requirement).or_default().push(owner);
                    }
                }
                "CapellaIncomingRelation" => {
                    let subject = self.follow(link, "target");
                    self.subjects.entry(owner).or_default().extend(subject);
                }
                _ => {}
            }
        }
    }

    /// Follows a reference, and warns if it leads nowhere.
    fn follow(&mut self, element: Element<'m>, attribute: &str) -> Option<Element<'m>> {
        let found = element.reference(attribute);
        if found.is_none() {
            let subject = format!("the {attribute} of {} {}", element.class(), element.id());
            self.warnings.push(element.warning(match element.attribute(attribute) {
                Some(reference) => format!("{subject} refers to {reference}, which does not exist"),
                None => format!("{subject} is not set"),
            }));
        }
        found
    }

    fn exchange(&mut self, exchange: Element<'m>) -> Item {
        let ends = ["source", "target"].map(|end| self.follow(exchange, end).map(function_at));
        let name = |end: Option<Element>| end.map_or(MISSING_END.to_owned(), name_or_placeholder);
        let [from, to] = ends.map(name);
        let [sender, receiver] =
            ends.map(|end| name(end.map(|it| self.performers.get(&it).copied().unwrap_or(it))));
        let what = name_or_placeholder(exchange);
        let layer = exchange.layer();
        let ids = vec![id::derived(&layer.map_or("fe", Layer::code).to_uppercase(), exchange.id())];
        let title = Prose::plain(&format!("The {sender} shall transmit {what} to the {receiver}"));
        let text = self.first_text(exchange, &["description", "summary"]);
        Item {
            context: format!("{}: {from} -> {to}", layer.map_or("Exchange", Layer::title)),
            selected: self.scope.has_layer(exchange)
                && self.scope.touches(ends.into_iter().flatten()),
            ..Item::new(exchange.id(), ids, Some(title), &text)
        }
    }

    fn requirement(&self, requirement: Element<'m>) -> Item {
        let description = self.first_text(requirement, &["ReqIFText", "ReqIFDescription"]);
        let name = |element: Element| {
            let names = ["ReqIFName", "ReqIFLongName", "ReqIFChapterName"].into_iter();
            names.filter_map(|key| element.attribute(key)).map(one_line).find(|it| !it.is_empty())
        };
        let mut ids = Vec::from_iter(own_id(requirement));
        ids.push(id::derived("REQ", requirement.id()));
        let subjects = self.subjects.get(&requirement).into_iter().flatten().flat_map(|&subject| {
            let is_exchange = subject.class() == "FunctionalExchange";
            let ends =
                ["source", "target"].map(|end| subject.reference(end).filter(|_| is_exchange));
            ends.into_iter().flatten().chain([subject])
        });
        let layer = requirement.layer().map(|layer| layer.title().to_owned());
        let context: Vec<_> =
            layer.into_iter().chain(requirement.parent().and_then(name)).collect();
        Item {
            context: context.join(": "),
            selected: self.scope.has_layer(requirement) && self.scope.touches(subjects),
            ..Item::new(
                requirement.id(),
                ids,
                name(requirement).map(|it| Prose::plain(&it)),
                &description,
            )
        }
    }

    fn first_text(&self, element: Element, attributes: &[&str]) -> Prose {
        let values = attributes.iter().filter_map(|name| element.attribute(name));
        values.map(|html| self.model.prose(html)).find(|it| !it.text.is_empty()).unwrap_or_default()
    }
}

/// An exchange is a part of the one that it realises in the layer above. The add-on has relations of any name.
fn relations<'o>(model: &Model, options: &'o Options) -> Relations<'o> {
    let mut relations = Relations::new(options);
    for link in model.elements() {
        let ends = |source, target| {
            Some((link.reference(source).or(link.parent())?, link.reference(target)?))
        };
        match link.class() {
            "FunctionalExchangeRealization"
                if let Some((lower, upper)) = ends("sourceElement", "targetElement") =>
            {
                relations.add_parent(lower.id(), upper.id());
            }
            "InternalRelation"
                if let Some((source, target)) = ends("source", "target")
                    && is_requirement(source)
                    && is_requirement(target) =>
            {
                let name =
                    link.reference("relationType").and_then(|it| it.attribute("ReqIFLongName"));
                let name =
                    one_line(name.or(link.attribute("relationTypeProxy")).unwrap_or_default());
                relations.add(&name, source.id(), target.id());
            }
            _ => {}
        }
    }
    relations
}

/// The id by which people know an object of the add-on.
fn own_id(requirement: Element) -> Option<String> {
    let is_id = |value: &Element| {
        let name = value.reference("definition").and_then(|it| it.attribute("ReqIFLongName"));
        name.is_some_and(|name| id::ATTRIBUTES.iter().any(|id| id.eq_ignore_ascii_case(name)))
    };
    let custom = requirement.children_in("ownedAttributes").find(is_id);
    let identifier = requirement.attribute("ReqIFIdentifier").filter(|it| id::is_readable(it));
    let id = custom.and_then(|value| value.attribute("value")).or(identifier)?;
    Some(one_line(id)).filter(|id| !id.is_empty())
}
