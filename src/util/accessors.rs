//! What every service of ours offers.

/// The accessors that tower's middleware has by convention, for the field `inner: S` or the one named.
macro_rules! inner_accessors {
    () => {
        crate::util::inner_accessors!(inner);
    };
    ($($field:ident).+) => {
        /// The inner service.
        pub fn get_ref(&self) -> &S {
            &self.$($field).+
        }

        /// The inner service, mutably.
        pub fn get_mut(&mut self) -> &mut S {
            &mut self.$($field).+
        }

        /// Removes this middleware and returns the inner service.
        pub fn into_inner(self) -> S {
            self.$($field).+
        }
    };
}
pub(crate) use inner_accessors;
