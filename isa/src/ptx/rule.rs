//! Reads `rules.txt`, and finds the rules that apply to a feature.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::target::{Target, Targets};
use super::{Feature, Version};

#[derive(Clone)]
pub(crate) struct Rule {
    pub(crate) version: Version,
    pub(crate) targets: Targets,
    conditions: Vec<&'static str>,
}

/// By the name that each applies to.
static RULES: LazyLock<HashMap<&str, Vec<Rule>>> = LazyLock::new(|| {
    let mut rules = HashMap::<_, Vec<_>>::new();
    let lines = include_str!("rules.txt").lines();
    for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let (names, rule) = parse(line).unwrap_or_else(|| panic!("`{line}` is no rule"));
        for name in names.split('|') {
            rules.entry(name).or_default().push(rule.clone());
        }
    }
    rules
});

fn parse(line: &'static str) -> Option<(&'static str, Rule)> {
    let mut words = line.split_ascii_whitespace();
    let (version, targets, names) = (words.next()?, words.next()?, words.next()?);
    let rule = Rule {
        version: version.parse().ok()?,
        targets: Targets::parse(targets).ok()?,
        conditions: words.collect(),
    };
    Some((names, rule))
}

pub(crate) fn matching(
    Feature { text, operands }: Feature<'_>,
    target: Target,
) -> impl Iterator<Item = &'static Rule> {
    let (name, modifiers) = match text.split_once('.') {
        Some((name, modifiers)) if !name.is_empty() => (name, modifiers),
        _ => (text, ""),
    };
    let modifiers = Vec::from_iter(modifiers.split('.'));
    let holds = move |condition: &&str| match condition.split_at(1) {
        ("#", least) => least.parse().is_ok_and(|least: usize| operands >= least),
        ("@", only) => only.parse() == Ok(target),
        ("!", choices) => !in_order(choices, &modifiers),
        _ => in_order(condition, &modifiers),
    };
    let rules = RULES.get(name).into_iter().flatten();
    rules.filter(move |rule| rule.conditions.iter().all(&holds))
}

/// Whether the modifiers have one of each list of choices in `a|b>c|d`, in that order.
fn in_order(pattern: &str, modifiers: &[&str]) -> bool {
    let mut rest = modifiers.iter();
    pattern.split('>').all(|choices| {
        rest.any(|modifier| {
            choices
                .split('|')
                .any(|choice| match choice.strip_suffix('*') {
                    Some(prefix) => modifier.starts_with(prefix),
                    None => choice == *modifier,
                })
        })
    })
}
