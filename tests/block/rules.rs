//! Which responses are flagged, and what the error says.

use crate::site::{HTML, rule, through};
use crate::support::server::reply;
use http::{HeaderName, StatusCode};
use tower_http_retry::block::{Advice, BlockLayer, Rule};

const INTERSTITIALS: [(&str, &str); 11] = [
    (
        "cloudflare-page",
        "<title>Un instant</title><script nonce=\"n\">(function(){window._cf_chl_opt = {cType: 'managed'};})()</script>",
    ),
    (
        "aws-waf-page",
        "<script type=\"text/javascript\">\r\n window.awsWafCookieDomainList = ['a.test'];\r\n window.gokuProps = {\"key\":\"k\"};</script>",
    ),
    (
        "datadome-page",
        "<p>One moment</p><script data-cfasync=\"false\">var dd={'rt':'c','host':'geo.captcha-delivery.com'}</script>",
    ),
    (
        "imperva-page",
        "<IFRAME id=f src=\"/_Incapsula_Resource?x=1\">Request unsuccessful. Incapsula incident ID: 1-2</IFRAME>",
    ),
    (
        "imperva-page",
        "<html>\r\n<head>\r\n<META NAME=\"robots\" CONTENT=\"noindex,nofollow\">\r\n<script src=\"/_Incapsula_Resource?SWJIYLWA=1,2\">\r\n</script>\r\n<body>\r\n</body></html>\r\n",
    ),
    (
        "anubis-page",
        r#"<title>Un instant</title><script id="anubis_version" type="application/json">"v1.16.0"</script>"#,
    ),
    ("anubis-page", "<script type='application/json' id='anubis_challenge'>null</script>"),
    (
        "fastly-page",
        "<link href=\"/_fs-ch-1T1w/assets/styles.css\" rel=\"stylesheet\">\n<title>Client Challenge</title>",
    ),
    (
        "fastly-page",
        "<title> Client Challenge </title>\n<script src=\"/_fs-ch-Ab_2/errors.js\"></script>",
    ),
    (
        "f5-page",
        "<title>Request Rejected</title>\n</head>\n<body>\n<p>The requested URL was rejected.</p><br/>Your support ID is 4c1-9",
    ),
    ("akamai-page", "<DIV role=main id='sec-if-cpt-container'></DIV>"),
];

fn matching(text: &str) -> BlockLayer {
    BlockLayer::new().on_match(text).unwrap()
}

#[tokio::test]
async fn three_statuses_are_flagged_by_default_and_the_list_can_be_replaced() {
    let custom = BlockLayer::new().statuses(|status| status == 401 || status == 999);
    for status in [200, 202, 302, 401, 403, 404, 405, 429, 500, 503, 999] {
        let by_status = Rule::Status(StatusCode::from_u16(status).unwrap());
        for (layer, listed) in [(&BlockLayer::new(), &[403, 429, 503][..]), (&custom, &[401, 999])]
        {
            let expected = listed.contains(&status).then(|| by_status.clone());
            assert_eq!(rule(layer, status, HTML, "text").await, expected);
        }
    }
}

#[tokio::test]
async fn vendors_headers_are_flagged_whatever_the_status() {
    let layer = BlockLayer::new().statuses(|_| false);
    for (status, header, expected) in [
        (200, "cf-mitigated: challenge", Some("cloudflare-header")),
        (403, "CF-Mitigated:  Challenge ", Some("cloudflare-header")),
        (202, "x-amzn-waf-action: challenge", Some("aws-waf-header")),
        (405, "x-amzn-waf-action: captcha, captcha", Some("aws-waf-header")),
        (429, "x-vercel-mitigated: challenge", Some("vercel-header")),
        (202, "SG-Captcha: challenge", Some("siteground-header")),
        (429, "server: Vercel", None),
        (200, "x-amzn-waf-action: allow | server: cloudflare", None),
    ] {
        assert_eq!(rule(&layer, status, header, "").await, expected.map(Rule::BuiltIn));
        assert_eq!(rule(&layer.clone().built_in_rules(false), status, header, "").await, None);
    }
}

#[tokio::test]
async fn interstitials_are_flagged_whatever_the_status() {
    for (name, page) in INTERSTITIALS {
        for (status, headers) in [(200, HTML), (200, ""), (403, HTML), (404, HTML)] {
            let found = rule(&BlockLayer::new(), status, headers, page).await;
            assert_eq!(found, Some(Rule::BuiltIn(name)));
        }
        assert_eq!(rule(&BlockLayer::new().built_in_rules(false), 200, HTML, page).await, None);
    }
}

#[tokio::test]
async fn pages_with_widgets_vendors_scripts_or_talk_of_captchas_are_content() {
    for page in [
        r#"<form><div class="g-recaptcha"></div><div class="h-captcha"></div></form>"#,
        r#"<div class="cf-turnstile"></div><script src="https://challenges.cloudflare.com/turnstile/v0/api.js"></script>"#,
        r#"<script>a.src='/cdn-cgi/challenge-platform/scripts/jsd/main.js'</script>"#,
        r#"<script src="/_Incapsula_Resource?SWJIYLWA=7" async></script><h1>News</h1>"#,
        r#"<html><head><script src="/_Incapsula_Resource?SWJIYLWA=7"></script></head><body>News</body></html>"#,
        r#"<html><head><script src="/app.js"></script><script src="/_Incapsula_Resource?SWJIYLWA=7"></script></head><body></body></html>"#,
        r#"<script>window.awsWafCookieDomainList = ['a.test'];</script><script src="https://a.token.awswaf.com/challenge.js"></script>"#,
        r#"<script>var dd={day:1}</script><script src="https://js.datadome.co/tags.js"></script>"#,
        r#"<title>Making sure you're not a bot!</title>&lt;script id="anubis_challenge"&gt; /.within.website/x/cmd/anubis/"#,
        r#"<title>Shop</title><script id="fastly-ngwaf-script" src="/_fs-ch-Ab12/assets/script.js"></script>"#,
        "<title>Client Challenge</title><p>Its assets are under /_fs-ch-Ab12/.</p>",
        "<title>Just a moment...</title><p>Request unsuccessful. Incapsula incident ID: why?</p>",
        r#"<script>hydrate({"post":"Look for window._cf_chl_opt = { or window.gokuProps = {"})</script>"#,
    ] {
        assert_eq!(rule(&BlockLayer::new(), 200, HTML, page).await, None, "{page}");
    }
}

#[tokio::test]
async fn a_page_that_quotes_an_interstitial_is_content() {
    let layer = matching("so that text is scanned");
    for (_, page) in INTERSTITIALS {
        let article = format!("<pre>{}</pre>", page.replace('<', "&lt;"));
        assert_eq!(rule(&layer, 200, HTML, &article).await, None);
        assert_eq!(rule(&layer, 200, "content-type: text/plain", page).await, None);
    }
}

#[tokio::test]
async fn a_header_rule_matches_any_value_in_any_case() {
    let name = HeaderName::from_static("x-verdict");
    let layer = BlockLayer::new().on_header(name.clone(), "^deny").unwrap();
    let found = rule(&layer, 200, "x-verdict: ok | x-verdict: DENY bot", "").await;
    assert_eq!(found, Some(Rule::Header(name.clone())));
    assert_eq!(rule(&layer, 200, "x-verdict: ok | x-other: deny", "").await, None);
    assert!(layer.on_header(name, "(").unwrap_err().to_string().contains("unclosed group"));
}

#[tokio::test]
async fn only_a_trailing_valid_status_is_a_status() {
    for (text, status, body, is_flagged) in [
        ("slow down", 200, "please slow down", true),
        ("slow down", 404, "please slow down", true),
        ("slow down:200", 200, "slow down", true),
        ("slow down:200 ", 200, "slow down", true),
        ("slow down:200", 404, "slow down", false),
        ("https://a.test/login:200", 200, "go to https://a.test/login", true),
        ("(?i:ROBOT)", 200, "robot", true),
        ("host:8080", 200, "host:8080", true),
        ("host:8080", 200, "host", false),
        ("code:600", 200, "code:600", true),
        ("code:099", 200, "code:099", true),
        ("at 12:30", 200, "at 12:30", true),
        ("error:", 200, "error:", true),
        ("code[:]429", 200, "code:429", true),
        ("code:429:200", 200, "code:429", true),
        ("^$:200", 200, "", true),
    ] {
        let expected = is_flagged.then(|| Rule::Body(text.into()));
        assert_eq!(rule(&matching(text), status, HTML, body).await, expected, "{text} on {body}");
    }
}

#[test]
fn a_bad_rule_is_refused_with_its_text_and_the_cause() {
    for (text, cause) in [
        ("(robot:200", "unclosed group"),
        ("robot(?=s)", "look-around"),
        (":200", "empty"),
        ("", "empty"),
        ("robot|", "every page"),
    ] {
        let message = BlockLayer::new().on_match(text).unwrap_err().to_string();
        assert!(message.contains(&format!("`{text}`")) && message.contains(cause), "{message}");
    }
}

#[tokio::test]
async fn the_error_names_the_rule_and_what_may_help() {
    let layer = matching("robot");
    for (status, headers, body, advice, words) in [
        (429, "", "", Advice::Wait, "its status, 429; waiting"),
        (503, "", "robot", Advice::Wait, "`robot`; waiting"),
        (403, "", "", Advice::LogIn, "its status, 403; logging in"),
        (403, "x-ratelimit-remaining: 0", "", Advice::Wait, "waiting"),
        (403, "cf-mitigated: challenge", "", Advice::AskPermission, "`cloudflare-header`; asking"),
        (403, "", INTERSTITIALS[2].1, Advice::AskPermission, "`datadome-page`; asking"),
        (200, "", "robot", Advice::AskPermission, "`robot`; asking the site for permission"),
    ] {
        let headers = format!("set-cookie: secret | {headers}");
        let error = through(&layer, reply(status, &headers, body)).await.unwrap_err();
        let blocked = error.blocked().unwrap();
        assert_eq!((blocked.status().as_u16(), blocked.advice()), (status, advice));
        assert!(blocked.headers().contains_key("set-cookie"));
        assert!(error.to_string().contains(words), "{error}");
        assert!(!format!("{error:?}").contains("secret"));
    }
}
