//! Field paths, such as `messages[role=user].content`, for every container.

use super::node::{Content, Member, Node, Outcome};

/// Lists and objects may lie within each other so deep.
pub const MAX_DEPTH: usize = 128;

#[derive(Clone)]
pub struct FieldPath {
    /// As it was written. A field may have this very name, dots and all, and then comes first.
    pub name: String,
    steps: Option<Steps>,
}

#[derive(Clone)]
struct Steps {
    field: String,
    choices: Vec<Choice>,
    rest: Option<Box<FieldPath>>,
}

/// What stands in brackets.
#[derive(Clone)]
enum Choice {
    Position(usize),
    Equal(FieldPath, String),
}

type Visit<'v, N> = &'v mut dyn FnMut(N) -> Outcome;

/// By its exact name, else in any letter case.
fn position_of<'n>(name: &str, names: impl Iterator<Item = &'n str> + Clone) -> Option<usize> {
    let in_any_case = || names.clone().position(|other| other.trim().eq_ignore_ascii_case(name));
    names.clone().position(|other| other == name).or_else(in_any_case)
}

impl FieldPath {
    pub fn new(name: &str) -> Self {
        let is_short = name.matches(['.', '[']).count() <= MAX_DEPTH;
        Self { name: name.into(), steps: is_short.then(|| Steps::parse(name)).flatten() }
    }

    /// The position of the column in which it starts.
    pub fn column<'n>(&self, names: impl Iterator<Item = &'n str> + Clone) -> Option<usize> {
        position_of(&self.name, names.clone())
            .or_else(|| position_of(&self.steps.as_ref()?.field, names))
    }

    /// Shows `visit` each value that it leads to, in order.
    pub fn find<'a, N: Node<'a>>(&self, members: &[Member<'a, N>], visit: Visit<N>) -> Outcome {
        let member = |name| position_of(name, members.iter().map(|(name, _)| &**name));
        if let Some(own) = member(&self.name) {
            return visit(members[own].1);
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
        while let Some(open) = rest.strip_prefix('[') {
            let choice;
            (choice, rest) = open.split_once(']')?;
            choices.push(match choice.split_once('=') {
                Some((key, value)) => {
                    let value = value.trim().trim_matches(['"', '\'']);
                    Choice::Equal(FieldPath::new(key.trim()), value.into())
                }
                None => Choice::Position(choice.trim().parse().ok()?),
            });
        }
        let rest = if rest.is_empty() { None } else { Some(rest.strip_prefix('.')?) };
        let rest = rest.map(|rest| Box::new(FieldPath::new(rest)));
        Some(Self { field: field.into(), choices, rest })
    }
}

fn choose<'a, N: Node<'a>>(node: N, choices: &[Choice], visit: Visit<N>) -> Outcome {
    let Some((choice, further)) = choices.split_first() else { return visit(node) };
    match (choice, node.content()?) {
        (Choice::Position(wanted), Content::List) => {
            let mut positions = 0..;
            node.for_each_item(&mut |item| match positions.next() == Some(*wanted) {
                true => choose(item, further, visit),
                false => Ok(()),
            })
        }
        (Choice::Equal(..), Content::List) => {
            node.for_each_item(&mut |item| choose(item, choices, visit))
        }
        (Choice::Equal(key, wanted), Content::Object(members)) => {
            let mut is_equal = false;
            key.find(&members, &mut |value| {
                is_equal |= match value.content()? {
                    Content::Text(text) => text == **wanted,
                    Content::Bytes(bytes) => bytes == wanted.as_bytes(),
                    Content::Number(number) => plain_spelling(&number) == plain_spelling(wanted),
                    _ => false,
                };
                Ok(())
            })?;
            if is_equal { choose(node, further, visit) } else { Ok(()) }
        }
        _ => Ok(()),
    }
}

/// A number counts by its value: a column of floats holds the 1 of a JSON record as 1.0.
pub fn plain_spelling(number: &str) -> String {
    let Ok(value) = number.parse::<serde_json::Number>() else { return number.into() };
    match value.as_f64() {
        Some(float) if float.fract() == 0.0 && float.abs() < 9e15 => (float as i64).to_string(),
        // A float would make one number of two long ids.
        _ if !number.contains(['.', 'e', 'E']) => number.into(),
        _ => value.to_string(),
    }
}
