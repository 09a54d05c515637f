//! Groups allocations by name, and names by the folders in them.

use std::borrow::Cow;
use std::fmt;

use ash::vk;
use indexmap::IndexSet;

use crate::dump::{Allocation, Kind};

/// The most folders that a name is split into. The rest of it stays in one piece.
const DEEPEST_PATH: usize = 32;

#[derive(Clone, Copy, PartialEq)]
pub enum Grouping {
    Exact,
    /// Each run of digits reads as `#`, for programs that number their allocations.
    MergeNumbers,
}

/// What a group of allocations has in common: a whole name, or one step of the path to it.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Label<'a> {
    Name(Cow<'a, str>),
    Unnamed(Kind),
    /// In a trace, unnamed buffers group by their usage, and images by format and then extent.
    BufferUsage(u64),
    Format(vk::Format),
    Extent([u32; 3]),
}

impl<'a> Label<'a> {
    pub fn of(allocation: &'a Allocation) -> Self {
        allocation.name.as_deref().map_or(Self::Unnamed(allocation.kind), Self::name)
    }

    pub fn name(name: &'a str) -> Self {
        Self::Name(Cow::Borrowed(name))
    }

    pub fn grouped(self, grouping: Grouping) -> Self {
        match (self, grouping) {
            (Self::Name(name), Grouping::MergeNumbers) => Self::Name(merge_numbers(&name).into()),
            (label, _) => label,
        }
    }
}

impl fmt::Display for Label<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Name(ref name) => f.write_str(name),
            Self::Unnamed(kind) => write!(f, "(unnamed {}s)", kind.noun()),
            Self::BufferUsage(usage) => write!(f, "Buffer for {}", Kind::Buffer.usage_names(usage)),
            Self::Format(format) => write!(f, "{format:?} image"),
            Self::Extent([width, height, 1]) => write!(f, " {width}x{height}"),
            Self::Extent([width, height, depth]) => write!(f, " {width}x{height}x{depth}"),
        }
    }
}

fn merge_numbers(name: &str) -> String {
    let mut merged = String::with_capacity(name.len());
    let mut in_number = false;
    for character in name.chars() {
        match (character.is_ascii_digit(), in_number) {
            (false, _) => merged.push(character),
            (true, false) => merged.push('#'),
            (true, true) => {}
        }
        in_number = character.is_ascii_digit();
    }
    merged
}

/// Names, as a tree of the folders in them. The labels from the root to a leaf spell its name.
///
/// Nodes are known by their indices. The root is 0, and a parent comes before its children.
pub struct NameTree<'a> {
    nodes: IndexSet<Node<'a>>,
}

#[derive(PartialEq, Eq, Hash)]
pub struct Node<'a> {
    pub parent: usize,
    pub label: Label<'a>,
    /// Keeps the name `a/` apart from the folder `a/`.
    is_leaf: bool,
}

impl<'a> NameTree<'a> {
    pub const ROOT: usize = 0;

    pub fn new() -> Self {
        let root = Node { parent: Self::ROOT, label: Label::name(""), is_leaf: false };
        Self { nodes: IndexSet::from([root]) }
    }

    pub fn nodes(&self) -> &IndexSet<Node<'a>> {
        &self.nodes
    }

    /// Returns the leaf for an allocation's name.
    pub fn add_allocation(&mut self, allocation: &'a Allocation) -> usize {
        match &allocation.name {
            Some(name) => self.add_name(name),
            None => self.add_path([Label::Unnamed(allocation.kind)]),
        }
    }

    /// Splits a name after each `/` and `\`, and returns its leaf.
    pub fn add_name(&mut self, name: &'a str) -> usize {
        let folder_ends = name.match_indices(['/', '\\']).map(|(position, _)| position + 1);
        let ends = folder_ends.filter(|&end| end < name.len()).take(DEEPEST_PATH);
        self.add_path(
            ends.chain([name.len()])
                .scan(0, |start, end| Some(Label::name(&name[std::mem::replace(start, end)..end]))),
        )
    }

    /// Returns the leaf at the path's end.
    pub fn add_path(&mut self, path: impl IntoIterator<Item = Label<'a>>) -> usize {
        let mut path = path.into_iter().peekable();
        let mut parent = Self::ROOT;
        while let Some(label) = path.next() {
            let is_leaf = path.peek().is_none();
            parent = self.nodes.insert_full(Node { parent, label, is_leaf }).0;
        }
        parent
    }

    /// The tree of the same names under a grouping, and its node for each of this tree's.
    pub fn grouped(&self, grouping: Grouping) -> (Self, Vec<usize>) {
        let mut grouped = Self::new();
        let mut images = vec![Self::ROOT];
        for Node { parent, label, is_leaf } in self.nodes.iter().skip(1) {
            let label = label.clone().grouped(grouping);
            let node = Node { parent: images[*parent], label, is_leaf: *is_leaf };
            images.push(grouped.nodes.insert_full(node).0);
        }
        (grouped, images)
    }
}

/// How many things there are, and their total size.
#[derive(Clone, Copy, Default, PartialEq, Debug)]
pub struct Tally {
    pub count: u64,
    pub bytes: u64,
}

impl Tally {
    pub fn add(&mut self, bytes: u64) {
        *self += Self { count: 1, bytes };
    }
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.count += other.count;
        self.bytes += other.bytes;
    }
}

impl FromIterator<u64> for Tally {
    fn from_iter<I: IntoIterator<Item = u64>>(sizes: I) -> Self {
        sizes.into_iter().map(|bytes| Self { count: 1, bytes }).sum()
    }
}

impl std::iter::Sum for Tally {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut sum = Self::default();
        parts.for_each(|part| sum += part);
        sum
    }
}
