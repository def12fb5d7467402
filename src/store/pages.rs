//! redb's own header and pages, as its `docs/design.md` lays them out.
//!
//! redb verifies no page when it reads one, and has no call that verifies its bookkeeping alone. So
//! this walks the checksums from the header down.

use xxhash_rust::xxh3::xxh3_128;

use super::bytes::{u32_at, u64_at, u128_at};
use super::slab::TREE_PREFIX;

pub const HEADER_BYTES: usize = 320;
pub const PAGE_BYTES: u64 = 4096;
/// The first byte of a leaf.
pub const LEAF: u8 = 1;
const BRANCH: u8 = 2;

/// The offset in the header of the byte that has the following flags.
const FLAGS: usize = 9;
const SECOND_SLOT_IS_PRIMARY: u8 = 1;
const NEEDS_RECOVERY: u8 = 2;
const IS_TWO_PHASE: u8 = 4;
const PRIMARY_IS_UNFLUSHED: u8 = 8;

// Offsets in the header.
const REGION_HEAD_PAGES: usize = 16;
const REGION_DATA_PAGES: usize = 20;
const FIRST_SLOT: usize = 64;

const SLOT_BYTES: usize = 128;
// Offsets in a slot.
const HAS_CATALOGUE: usize = 1;
const HAS_SYSTEM_CATALOGUE: usize = 2;
const CATALOGUE_ROOT: usize = 8;
const SYSTEM_CATALOGUE_ROOT: usize = 40;
const COMMIT_NUMBER: usize = 104;
const CHECKSUM: usize = 112;

/// The offsets in the file of the two slots' checksums.
pub const SLOT_CHECKSUMS: [u64; 2] = [176, 304];

/// The start of the file: a few flags, and a slot for each of the last two commits.
#[derive(Clone, Copy, PartialEq)]
pub struct FileHeader(pub [u8; HEADER_BYTES]);

/// Tells one commit of redb from any other.
#[derive(Clone, Copy, PartialEq)]
pub struct CommitId {
    pub number: u64,
    checksum: u128,
}

impl FileHeader {
    /// Whether redb trusts its latest commit. Otherwise it verifies the whole file by itself.
    pub fn is_trusted(&self) -> bool {
        self.has(IS_TWO_PHASE)
    }

    /// The commit that readers see. `None` if its slot fails its checksum.
    pub fn published(&self) -> Option<CommitId> {
        let is_second = self.has(SECOND_SLOT_IS_PRIMARY) != self.has(PRIMARY_IS_UNFLUSHED);
        let slot = self.slot(is_second)?;
        Some(CommitId { number: u64_at(slot, COMMIT_NUMBER)?, checksum: u128_at(slot, CHECKSUM)? })
    }

    /// Whether a writer has it open, or has crashed.
    pub fn needs_recovery(&self) -> bool {
        self.has(NEEDS_RECOVERY)
    }

    /// The header as a recovery would leave it, as far as a reader is concerned.
    pub fn as_if_recovered(mut self) -> Self {
        self.0[FLAGS] &= !(NEEDS_RECOVERY | PRIMARY_IS_UNFLUSHED);
        self
    }

    fn has(&self, flag: u8) -> bool {
        self.0[FLAGS] & flag != 0
    }

    /// `None` if the slot fails its checksum.
    fn slot(&self, is_second: bool) -> Option<&[u8]> {
        let slot = &self.0[FIRST_SLOT + SLOT_BYTES * usize::from(is_second)..][..SLOT_BYTES];
        (xxh3_128(&slot[..CHECKSUM]) == u128_at(slot, CHECKSUM)?).then_some(slot)
    }

    /// The roots of the two catalogues: of hamdex's trees, and of redb's own.
    fn roots(&self) -> Option<Vec<Pointer>> {
        let slot = self.slot(self.has(SECOND_SLOT_IS_PRIMARY))?;
        let root = |start: usize, role| {
            Pointer::to_root(&slot[start..], Tree { role, key_bytes: None, value_bytes: None })
        };

        let mut roots = Vec::new();
        if slot[HAS_CATALOGUE] != 0 {
            roots.push(root(CATALOGUE_ROOT, Role::Catalogue)?);
        }
        if slot[HAS_SYSTEM_CATALOGUE] != 0 {
            roots.push(root(SYSTEM_CATALOGUE_ROOT, Role::SystemCatalogue)?);
        }
        Some(roots)
    }

    /// Where the page with this number lies in the file.
    fn locate(&self, page: u64) -> Option<PageSpan> {
        const INDEX_MASK: u64 = (1 << 20) - 1;
        let order = page >> 59;
        let region = (page >> 20) & INDEX_MASK;
        let index = page & (INDEX_MASK >> order);
        let head_pages = u32_at(&self.0, REGION_HEAD_PAGES)? as u64;
        let region_pages = head_pages + u32_at(&self.0, REGION_DATA_PAGES)? as u64;
        let first_page = 1 + region * region_pages + head_pages + (index << order);
        Some(PageSpan { offset: first_page.checked_mul(PAGE_BYTES)?, size: PAGE_BYTES << order })
    }
}

/// The bytes of the file that a page takes.
struct PageSpan {
    offset: u64,
    size: u64,
}

/// What a tree holds.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// The names and roots of hamdex's trees.
    Catalogue,
    /// Those of redb's own trees.
    SystemCatalogue,
    /// Which pages are free.
    System,
    Slabs,
    /// What readers verify by checksums of hamdex's own, such as the journal.
    Records,
}

#[derive(Clone, Copy)]
struct Tree {
    role: Role,
    /// `None` where the size varies.
    key_bytes: Option<usize>,
    value_bytes: Option<usize>,
}

/// Leads to a page of a tree, and vouches for it.
struct Pointer {
    page: u64,
    checksum: u128,
    tree: Tree,
}

impl Pointer {
    fn to_root(bytes: &[u8], tree: Tree) -> Option<Self> {
        Some(Self { page: u64_at(bytes, 0)?, checksum: u128_at(bytes, 8)?, tree })
    }
}

/// A page that [`walk`] has come to.
pub enum Page<'a> {
    /// One that steers redb, which has passed its checksum.
    Bookkeeping(&'a [u8]),
    /// A leaf of hamdex's records, which has passed its checksum.
    Records,
    /// A slab's leaf. It has been verified only if the walk takes in [`Depth::Everything`].
    Slab,
}

/// Which pages [`walk`] verifies.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// All but the slabs, which are nearly the whole file.
    Bookkeeping,
    Everything,
}

/// Verifies the pages of the latest commit, and shows `visit` each with its offset. Returns whether
/// they are sound. Nobody may commit meanwhile.
pub fn walk<E>(
    header: &FileHeader,
    file_bytes: u64,
    depth: Depth,
    read: impl Fn(u64, &mut [u8]) -> Result<(), E>,
    mut visit: impl FnMut(u64, Page) -> Result<(), E>,
) -> Result<bool, E> {
    let Some(mut pointers) = header.roots() else { return Ok(false) };
    let mut page = Vec::new();
    // Forged trees could share their pages without end.
    let mut unvisited_bytes = file_bytes;
    while let Some(pointer) = pointers.pop() {
        let Some(PageSpan { offset, size }) = header.locate(pointer.page) else { return Ok(false) };
        let fits = size <= unvisited_bytes && offset <= file_bytes.saturating_sub(size);
        if !fits {
            return Ok(false);
        }
        unvisited_bytes -= size;

        let role = pointer.tree.role;
        // A branch with keys of one word takes one page, so anything larger is a leaf.
        if role == Role::Slabs && size > PAGE_BYTES && depth == Depth::Bookkeeping {
            visit(offset, Page::Slab)?;
            continue;
        }

        page.resize(size as usize, 0);
        read(offset, &mut page)?;
        let Some(children) = verified_children(&page, &pointer) else { return Ok(false) };
        pointers.extend(children);
        match (role, page[0]) {
            (Role::Slabs, LEAF) => visit(offset, Page::Slab)?,
            (Role::Records, LEAF) => visit(offset, Page::Records)?,
            _ => visit(offset, Page::Bookkeeping(&page))?,
        }
    }
    Ok(true)
}

/// `None` if the page fails the checksum that its parent has for it.
fn verified_children(page: &[u8], pointer: &Pointer) -> Option<Vec<Pointer>> {
    let tree = pointer.tree;
    let count = usize::from(u16::from_le_bytes([page[2], page[3]]));
    let last = count.checked_sub(1)?;
    let verify = |end: usize| (xxh3_128(page.get(..end)?) == pointer.checksum).then_some(());
    match page[0] {
        BRANCH => {
            let branch = Branch { page, keys: count, tree };
            verify(branch.end()?)?;
            (0..=count).map(|child| branch.child(child)).collect()
        }
        LEAF => {
            let leaf = Leaf { page, pairs: count, tree };
            verify(leaf.value_end(last)?)?;
            match tree.role {
                Role::Catalogue | Role::SystemCatalogue => leaf.listed_roots(),
                _ => Some(Vec::new()),
            }
        }
        _ => None,
    }
}

/// ```text
/// 8 bytes | each child's checksum | each child's page | each key's end, if sizes vary | keys
/// ```
struct Branch<'a> {
    page: &'a [u8],
    keys: usize,
    tree: Tree,
}

impl Branch<'_> {
    fn end(&self) -> Option<usize> {
        let pointers_end = 8 + 24 * (self.keys + 1);
        match self.tree.key_bytes {
            Some(size) => Some(pointers_end + size * self.keys),
            None => u32_at(self.page, pointers_end + 4 * (self.keys - 1)),
        }
    }

    fn child(&self, child: usize) -> Option<Pointer> {
        Some(Pointer {
            checksum: u128_at(self.page, 8 + 16 * child)?,
            page: u64_at(self.page, 8 + 16 * (self.keys + 1) + 8 * child)?,
            tree: self.tree,
        })
    }
}

/// ```text
/// 4 bytes | each key's end, if sizes vary | each value's end, if sizes vary | keys | values
/// ```
struct Leaf<'a> {
    page: &'a [u8],
    pairs: usize,
    tree: Tree,
}

impl Leaf<'_> {
    /// The bytes that list where keys or values end. Those of one fixed `size` need none.
    fn bytes_of_ends(&self, size: Option<usize>) -> usize {
        if size.is_none() { 4 * self.pairs } else { 0 }
    }

    fn keys_start(&self) -> usize {
        4 + self.bytes_of_ends(self.tree.key_bytes) + self.bytes_of_ends(self.tree.value_bytes)
    }

    fn key_end(&self, pair: usize) -> Option<usize> {
        match self.tree.key_bytes {
            Some(size) => Some(self.keys_start() + size * (pair + 1)),
            None => u32_at(self.page, 4 + 4 * pair),
        }
    }

    fn value_end(&self, pair: usize) -> Option<usize> {
        match self.tree.value_bytes {
            Some(size) => Some(self.key_end(self.pairs - 1)? + size * (pair + 1)),
            None => u32_at(self.page, 4 + self.bytes_of_ends(self.tree.key_bytes) + 4 * pair),
        }
    }

    /// For a catalogue, whose keys are names and whose values are these definitions:
    ///
    /// ```text
    /// 9 bytes | has a root: u8 | root: 32 bytes | keys, then values: have one size: u8, size: u32
    /// ```
    fn listed_roots(&self) -> Option<Vec<Pointer>> {
        let mut roots = Vec::new();
        let mut name_start = self.keys_start();
        let mut definition_start = self.key_end(self.pairs - 1)?;
        for pair in 0..self.pairs {
            let name = self.page.get(name_start..self.key_end(pair)?)?;
            let definition = self.page.get(definition_start..self.value_end(pair)?)?;
            name_start += name.len();
            definition_start += definition.len();

            let definition: &[u8; 52] = definition.first_chunk()?;
            let has_root = definition[9] != 0;
            let fixed_size = |at: usize| u32_at(definition, at + 1).filter(|_| definition[at] != 0);
            let role = match self.tree.role {
                Role::SystemCatalogue => Role::System,
                _ if name.starts_with(TREE_PREFIX.as_bytes()) => Role::Slabs,
                _ => Role::Records,
            };
            if has_root {
                let tree = Tree { role, key_bytes: fixed_size(42), value_bytes: fixed_size(47) };
                roots.push(Pointer::to_root(&definition[10..], tree)?);
            }
        }
        Some(roots)
    }
}
