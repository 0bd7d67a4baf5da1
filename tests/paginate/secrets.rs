//! Credentials that a server echoes.

use crate::api::*;
use crate::support::{paused_runtime, seeded, server::reply};
use http::header::AUTHORIZATION;
use proptest::prelude::*;
use tower_http_retry::paginate::{ErrorKind, JsonBody, Paginator};

fn echoing(echo: &str) -> Api {
    let body = format!("unknown token ({echo}) here");
    Api::new(move |_, _| reply(401, "", body.clone()))
}

async fn assert_hidden(list: Paginator) {
    let error = fails(list, &[], ErrorKind::Status).await;
    assert!(error.to_string().ends_with("unknown token ([hidden]) here"), "{error}");
}

#[tokio::test]
async fn a_token_is_hidden_however_it_was_sent_and_however_it_is_escaped() {
    for header in
        ["Bearer k3Jd9a/Zq+1xw", r#"Token token="k3Jd9a/Zq+1xw", nonce="1""#, "a=1,k3Jd9a/Zq+1xw"]
    {
        for echo in [
            "k3Jd9a/Zq+1xw",
            r"k3Jd9a\/Zq+1xw",
            r"\u006b3Jd9a\u002FZq\u002b1xw",
            r"k3Jd9a\\\/Zq+1xw",
            "k3Jd9a%2fZq%2B1xw",
            "k3Jd9a%252FZq%252B1xw",
            "k3Jd9a&#x2F;Zq&#43;1xw",
            "k3Jd9a/Zq 1xw",
        ] {
            let endpoint = endpoint().header(AUTHORIZATION, header.parse().unwrap());
            assert_hidden(echoing(echo).list_at(endpoint, cursor())).await;
        }
    }
}

#[tokio::test]
async fn so_are_parameters_parts_of_long_tokens_and_keys_in_a_body() {
    for (key, echo) in [
        ("pa\"ss wörd😀", r#"pa\"ss w\u00f6rd\ud83d\ude00"#),
        ("pass wörd", "pass+w%c3%b6rd"),
        ("0123456789abcdefghijklmnopqrstuvwxyz", "0123456789abcdefghij"),
    ] {
        assert_hidden(echoing(echo).list_at(endpoint().query("key", key), cursor())).await;
    }
    let body = JsonBody::new(r#"{"auth": {"client_secret": "s3cr3t/1"}}"#).unwrap();
    assert!(!format!("{body:?}").contains("s3cr3t"));
    assert_hidden(Paginator::post(echoing(r"s3cr3t\/1"), endpoint(), body, cursor())).await;
}

#[tokio::test]
async fn so_is_a_decoded_basic_login_and_a_key_with_separators_in_it() {
    for (header, echo) in [
        ("Basic YW5uOm9wZW46c2VzYW1l", "open:sesame"),
        ("Basic YW5uOm9wZW46c2VzYW1l", "ann:open:sesame"),
        ("basic  YW5uOnDDpHNzPj8+Pw==", r"p\u00e4ss>?>?"),
        ("Basic c2tfbGl2ZV80Mjo=", "sk_live_42"),
        ("ab=cd,ef gh", "ab=cd,ef gh"),
        ("Bearer ab12=cd34", "ab12=cd34"),
        ("a=1; session=ab12=cd34; b=2", "ab12=cd34"),
    ] {
        let endpoint = endpoint().header(AUTHORIZATION, header.parse().unwrap());
        assert_hidden(echoing(echo).list_at(endpoint, cursor())).await;
    }
}

#[tokio::test]
async fn a_credential_in_a_body_may_be_within_arrays_and_objects() {
    for body in [
        r#"{"tokens": ["s3cr3t"], "word": "unknown"}"#,
        r#"{"auth": {"value": "s3cr3t"}}"#,
        r#"[{"logins": [{"password": "s3cr3t"}]}]"#,
    ] {
        let body = JsonBody::new(body).unwrap();
        assert_hidden(Paginator::post(echoing("s3cr3t"), endpoint(), body, cursor())).await;
    }
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn any_mix_of_escapes_hides_the_token_amid_any_text(
        letters in prop::collection::vec((prop::char::range('!', 'ÿ'), 0..3_u8), 6..24),
        noise in r"[\\%&#;ux0-9é ]{0,20}",
    ) {
        let token: String = letters.iter().map(|(letter, _)| letter).collect();
        let spell = |&(letter, style): &(char, u8)| match style {
            0 if letter.is_alphanumeric() => letter.to_string(),
            1 => format!("\\u{:04x}", u32::from(letter)),
            _ => letter.to_string().bytes().map(|byte| format!("%{byte:02X}")).collect(),
        };
        let body = format!("{noise} ({}) {noise}", letters.iter().map(spell).collect::<String>());
        let api = Api::new(move |_, _| reply(401, "", body.clone()));
        let list = api.list_at(endpoint().query("key", token), cursor());
        let error = paused_runtime().block_on(fails(list, &[], ErrorKind::Status));
        prop_assert!(error.to_string().contains("([hidden])"), "{}", error);
    }
}
