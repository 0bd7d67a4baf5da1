//! What every service of ours offers.

/// The accessors that tower's middleware has by convention, for a field `inner: S`.
macro_rules! inner_accessors {
    () => {
        /// The service within.
        pub fn get_ref(&self) -> &S {
            &self.inner
        }

        /// The service within, mutably.
        pub fn get_mut(&mut self) -> &mut S {
            &mut self.inner
        }

        /// Removes this middleware and returns the service within.
        pub fn into_inner(self) -> S {
            self.inner
        }
    };
}
pub(crate) use inner_accessors;
