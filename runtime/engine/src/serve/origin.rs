//! Detects cross-site request forgery.

use http::HeaderMap;
use http::header::{HOST, ORIGIN};

/// Whether another site made a browser send this request. One with neither `Sec-Fetch-Site` nor `Origin` does
/// not come from a browser.
pub fn is_foreign(headers: &HeaderMap) -> bool {
    if let Some(site) = headers.get("sec-fetch-site") {
        return site != "same-origin" && site != "none";
    }
    let Some(origin) = headers.get(ORIGIN) else { return false };
    let theirs = origin.to_str().ok().and_then(|origin| origin.split_once("://"));
    let ours = headers.get(HOST).and_then(|host| host.to_str().ok());
    theirs.zip(ours).is_none_or(|((_, theirs), ours)| !theirs.eq_ignore_ascii_case(ours))
}

#[cfg(test)]
mod tests {
    use http::{HeaderName, HeaderValue};

    use super::*;

    #[test]
    fn sec_fetch_site_decides_and_else_the_origin() {
        for (site, origin, foreign) in [
            ("", "", false),
            ("same-origin", "https://proxy.test", false),
            ("none", "", false),
            ("same-site", "http://localhost:8080", true),
            ("cross-site", "", true),
            ("", "http://LOCALHOST:8080", false),
            ("", "http://localhost:3000", true),
            ("", "null", true),
        ] {
            let headers = [("host", "localhost:8080"), ("sec-fetch-site", site), ("origin", origin)]
                .into_iter()
                .filter(|(_, value)| !value.is_empty())
                .map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value)));
            assert_eq!(is_foreign(&headers.collect()), foreign, "{site} {origin}");
        }
    }
}
