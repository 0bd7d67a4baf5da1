//! Notices when reqwest follows a redirect.

use super::failure;
use crate::attempt::Redirected;
use crate::error::Error;
use reqwest::redirect;
use std::cell::Cell;

tokio::task_local! {
    /// Set by the redirect policy, which reqwest runs within the request's own future.
    static WAS_REDIRECTED: Cell<bool>;
}

/// The same policy, reporting to [`execute`].
pub(super) fn watched(redirects: redirect::Policy) -> redirect::Policy {
    redirect::Policy::custom(move |attempt| {
        // Outside our scope, nobody is asking.
        let _ = WAS_REDIRECTED.try_with(|flag| flag.set(true));
        redirects.redirect(attempt)
    })
}

/// One attempt on a client whose policy is [`watched`].
pub(super) async fn execute(
    client: &reqwest::Client,
    request: reqwest::Request,
) -> Result<reqwest::Response, Error> {
    let attempt = async {
        let result = client.execute(request).await;
        if !WAS_REDIRECTED.with(Cell::get) {
            return result.map_err(failure::of_first_hop);
        }
        let mut response = result.map_err(failure::of_any_hop)?;
        // The URL alone would not show a redirect that led back to it.
        response.extensions_mut().insert(Redirected);
        Ok(response)
    };
    WAS_REDIRECTED.scope(Cell::new(false), attempt).await
}
