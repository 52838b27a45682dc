//! The part of a model that `--layer` and `--component` select.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::model::{Element, Layer, Model};
use crate::import::text::one_line;
use crate::import::{ImportError, Options};

/// The classes of components and actors. Capella 1.x has classes of its own for the latter.
const COMPONENTS: &[&str] = &[
    "Entity",
    "SystemComponent",
    "LogicalComponent",
    "PhysicalComponent",
    "ConfigurationItem",
    "OperationalActor",
    "System",
    "Actor",
    "LogicalActor",
    "PhysicalActor",
];

/// A selection of layers and components.
pub struct Scope<'m> {
    layers: Vec<Layer>,
    /// The chosen components with their parts, roles and functions; `None` for all.
    members: Option<HashSet<Element<'m>>>,
}

impl<'m> Scope<'m> {
    /// What `options` select in `model`.
    pub fn new(model: &'m Model, options: &Options) -> Result<Self, ImportError> {
        let layers = options.layers.iter().map(|name| layer(name)).collect::<Result<_, _>>()?;
        let mut scope = Self { layers, members: None };
        if options.components.is_empty() {
            return Ok(scope);
        }
        let components: Vec<_> = model
            .with_libraries()
            .filter(|element| COMPONENTS.contains(&element.class()) && scope.has_layer(*element))
            .collect();
        let mut chosen = Vec::new();
        for name in &options.components {
            let found = named(&components, name);
            if found.is_empty() {
                let known = catalogue(&components);
                return Err(ImportError::UnknownComponent { name: name.clone(), known });
            }
            chosen.extend(found);
        }
        scope.members = Some(with_members(model, chosen));
        Ok(scope)
    }

    /// Whether `element` lies in a chosen layer.
    pub fn has_layer(&self, element: Element) -> bool {
        self.layers.is_empty() || element.layer().is_some_and(|it| self.layers.contains(&it))
    }

    /// Whether any of `elements` is a chosen component or belongs to one. True if none was chosen.
    pub fn touches(&self, elements: impl IntoIterator<Item = Element<'m>>) -> bool {
        let Some(members) = &self.members else { return true };
        elements.into_iter().any(|element| members.contains(&element))
    }
}

fn layer(name: &str) -> Result<Layer, ImportError> {
    Layer::named(name).ok_or_else(|| ImportError::UnknownLayer {
        name: name.to_owned(),
        known: Layer::ALL.map(|layer| format!("{} ({})", layer.code(), layer.title())).into(),
    })
}

/// The components with this name or id; failing that, with this name in another case.
fn named<'m>(components: &[Element<'m>], name: &str) -> Vec<Element<'m>> {
    let name = one_line(name);
    let mut found = components.to_vec();
    found.retain(|it| it.id() == name || it.name().to_lowercase() == name.to_lowercase());
    if found.iter().any(|component| component.name() == name) {
        found.retain(|component| component.name() == name);
    }
    found
}

/// Each name once, with the layers that have it.
fn catalogue(components: &[Element]) -> Vec<String> {
    let mut layers = BTreeMap::<String, BTreeSet<Layer>>::new();
    for component in components {
        layers.entry(component.name()).or_default().extend(component.layer());
    }
    let codes = |layers: BTreeSet<Layer>| layers.into_iter().map(Layer::code).collect::<Vec<_>>();
    layers.into_iter().map(|(name, of)| format!("{name} ({})", codes(of).join(", "))).collect()
}

/// The components with all that they hold, deploy or are allocated, at any depth.
fn with_members<'m>(model: &'m Model, mut pending: Vec<Element<'m>>) -> HashSet<Element<'m>> {
    let mut instances = HashMap::<Element, Vec<Element>>::new();
    for part in model.with_libraries().filter(|element| element.class() == "Part") {
        if let Some(component) = part.reference("abstractType") {
            instances.entry(component).or_default().push(part);
        }
    }
    let mut members = HashSet::new();
    while let Some(element) = pending.pop() {
        if !members.insert(element) {
            continue;
        }
        // An exchange belongs to its ends, wherever it is stored.
        pending.extend(element.children().filter(|child| child.class() != "FunctionalExchange"));
        pending.extend(instances.get(&element).into_iter().flatten());
        pending.extend(match element.class() {
            "Part" => element.reference("abstractType"),
            "PartDeploymentLink" => element.reference("deployedElement"),
            "ComponentFunctionalAllocation" | "RoleAllocation" | "ActivityAllocation" => {
                element.reference("targetElement")
            }
            _ => None,
        });
    }
    members
}
