//! Field paths, such as `messages[role=user].content`, in records of every format.

use super::node::{Content, Member, Node, Outcome, plain_spelling};

/// Lists and objects may lie within each other so deep.
pub const MAX_DEPTH: usize = 128;

/// The name of a field, or the way to some values within one.
#[derive(Clone)]
pub struct FieldPath {
    /// As it was written. A field may have this very name, dots and all, and then comes first.
    pub name: String,
    /// `None` if the name cannot be read as a path.
    steps: Option<Steps>,
}

/// A path taken apart, as `field[choice][choice].rest`.
#[derive(Clone)]
struct Steps {
    field: String,
    choices: Vec<Choice>,
    rest: Option<Box<FieldPath>>,
}

/// What stands in brackets.
#[derive(Clone)]
enum Choice {
    /// The item of a list at this position, as in `[0]`.
    Position(usize),
    /// The objects that have this value, as in `[role=user]`.
    Equal { key: FieldPath, value: String },
}

type Visit<'v, N> = &'v mut dyn FnMut(N) -> Outcome;

/// Finds a field by its exact name, or else in any letter case.
fn position_of<'n>(name: &str, names: impl Iterator<Item = &'n str> + Clone) -> Option<usize> {
    let in_any_case = || names.clone().position(|other| other.trim().eq_ignore_ascii_case(name));
    names.clone().position(|other| other == name).or_else(in_any_case)
}

impl FieldPath {
    pub fn new(name: &str) -> Self {
        let is_short = name.matches(['.', '[']).count() <= MAX_DEPTH;
        let steps = if is_short { Steps::parse(name) } else { None };
        Self { name: name.into(), steps }
    }

    /// The position of the column in which it starts.
    pub fn column<'n>(&self, names: impl Iterator<Item = &'n str> + Clone) -> Option<usize> {
        position_of(&self.name, names.clone())
            .or_else(|| position_of(&self.steps.as_ref()?.field, names))
    }

    /// Shows `visit` each value that it leads to, in order.
    pub fn find<'a, N: Node<'a>>(&self, members: &[Member<'a, N>], visit: Visit<N>) -> Outcome {
        let member = |name| position_of(name, members.iter().map(|(name, _)| &**name));
        if let Some(exact) = member(&self.name) {
            return visit(members[exact].1);
        }
        let Some(Steps { field, choices, rest }) = &self.steps else { return Ok(()) };
        let Some(outer) = member(field) else { return Ok(()) };
        choose(members[outer].1.inside(), choices, &mut |chosen| match rest {
            Some(rest) => rest.find_inside(chosen, visit),
            None => visit(chosen),
        })
    }

    fn find_inside<'a, N: Node<'a>>(&self, node: N, visit: Visit<N>) -> Outcome {
        match node.content()? {
            Content::Object(members) => self.find(&members, visit),
            Content::List => node.for_each_item(&mut |item| self.find_inside(item, visit)),
            _ => Ok(()),
        }
    }
}

impl Steps {
    /// `None` for a plain name, and for what is no path.
    fn parse(name: &str) -> Option<Self> {
        let (field, mut rest) = name.split_at(name.find(['.', '['])?);
        let mut choices = Vec::new();
        while let Some(opened) = rest.strip_prefix('[') {
            let (choice, after) = opened.split_once(']')?;
            choices.push(Choice::parse(choice)?);
            rest = after;
        }

        let rest = match rest {
            "" => None,
            _ => Some(Box::new(FieldPath::new(rest.strip_prefix('.')?))),
        };
        Some(Self { field: field.into(), choices, rest })
    }
}

impl Choice {
    fn parse(text: &str) -> Option<Self> {
        let Some((key, value)) = text.split_once('=') else {
            return text.trim().parse().ok().map(Self::Position);
        };
        let value = value.trim().trim_matches(['"', '\'']);
        Some(Self::Equal { key: FieldPath::new(key.trim()), value: value.into() })
    }
}

/// Shows `visit` what the choices leave of a value, one choice after another.
fn choose<'a, N: Node<'a>>(node: N, choices: &[Choice], visit: Visit<N>) -> Outcome {
    let Some((choice, further)) = choices.split_first() else { return visit(node) };
    match (choice, node.content()?) {
        (Choice::Position(wanted), Content::List) => {
            let mut position = 0;
            node.for_each_item(&mut |item| {
                let is_wanted = position == *wanted;
                position += 1;
                if is_wanted { choose(item, further, visit) } else { Ok(()) }
            })
        }
        (Choice::Equal { .. }, Content::List) => {
            node.for_each_item(&mut |item| choose(item, choices, visit))
        }
        (Choice::Equal { key, value }, Content::Object(members)) => {
            let is_chosen = has_value(&members, key, value)?;
            if is_chosen { choose(node, further, visit) } else { Ok(()) }
        }
        _ => Ok(()),
    }
}

/// Whether any value that `key` leads to in an object is `wanted`.
fn has_value<'a, N: Node<'a>>(
    members: &[Member<'a, N>],
    key: &FieldPath,
    wanted: &str,
) -> Outcome<bool> {
    let mut is_found = false;
    key.find(members, &mut |value| {
        is_found |= match value.content()? {
            Content::Text(text) => text == wanted,
            Content::Bytes(bytes) => bytes == wanted.as_bytes(),
            Content::Number(number) => plain_spelling(&number) == plain_spelling(wanted),
            _ => false,
        };
        Ok(())
    })?;
    Ok(is_found)
}
