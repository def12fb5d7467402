//! `Debug` for types whose fields would tell a user nothing.

/// Implements `Debug` for a handle, with the few fields that mean something to its user.
macro_rules! debug_as {
    (<$($generic:ident),*> $handle:ty, $name:literal, |$this:pat_param| {$($field:ident: $value:expr),*}) => {
        impl<$($generic),*> std::fmt::Debug for $handle {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                let $this = self;
                f.debug_struct($name)$(.field(stringify!($field), &$value))*.finish_non_exhaustive()
            }
        }
    };
}

pub(crate) use debug_as;
