//! The `auth-provider` named `oidc`, against a provider that accepts each refresh token once.

use std::collections::HashSet;
use std::os::unix::fs::PermissionsExt;
use std::sync::Mutex;

use base64::prelude::BASE64_URL_SAFE_NO_PAD;

use super::*;

static PROVIDER: LazyLock<(Webhook, Relay)> = LazyLock::new(|| {
    let used = Mutex::default();
    let provider = Webhook::start(move |hit| answer(hit, &used));
    let tls = Relay::start(Protocol::To(provider.port), Some(authority_file("server.pem").as_bytes()));
    (provider, tls)
});

fn issuer() -> String {
    format!("https://127.0.0.1:{}", PROVIDER.1.port)
}

pub(super) fn api_server_arguments() -> Vec<String> {
    let (issuer, authority) = (issuer(), AUTHORITY.path().join("ca.crt"));
    let fixed = ["--oidc-client-id=cli", "--oidc-username-prefix=-", "--oidc-groups-claim=groups"];
    let own = [format!("--oidc-issuer-url={issuer}"), format!("--oidc-ca-file={}", authority.display())];
    fixed.map(String::from).into_iter().chain(own).collect()
}

/// A refresh token is `USER.SECONDS.COUNT`, where the seconds are the life of the ID token that it buys.
fn answer(hit: &Hit, used: &Mutex<HashSet<String>>) -> Answer {
    let body = match &*hit.path {
        "/keys" => {
            let modulus = "openssl rsa -in ca.key -noout -modulus | cut -d= -f2 | basenc -d --base16 | basenc --base64url -w0";
            let modulus = shell(AUTHORITY.path(), modulus);
            json!({"keys": [{"kty": "RSA", "alg": "RS256", "e": "AQAB", "n": modulus.trim_end_matches('=')}]})
        }
        "/token" => {
            let token = hit.body.split('&').find_map(|pair| pair.strip_prefix("refresh_token=")).unwrap();
            let [user, seconds, count] = token.split('.').collect::<Vec<_>>()[..] else { panic!("{token}") };
            if !used.lock().unwrap().insert(token.to_owned()) {
                return Answer::new(400, json!({"error": "invalid_grant", "error_description": token}));
            }
            json!({
                "access_token": "unused",
                "id_token": id_token(user, seconds.parse().unwrap()),
                "refresh_token": format!("{user}.{seconds}.{}", count.parse::<u32>().unwrap() + 1),
            })
        }
        _ => {
            json!({"issuer": issuer(), "jwks_uri": issuer() + "/keys", "token_endpoint": issuer() + "/token"})
        }
    };
    Answer::ok(body).header("content-type", "application/json")
}

/// An administrator's token that expires in so many seconds.
pub(super) fn id_token(user: &str, seconds: i64) -> String {
    let expiry = jiff::Timestamp::now().as_second() + seconds;
    let claims =
        json!({"iss": issuer(), "aud": "cli", "sub": user, "groups": ["system:masters"], "exp": expiry});
    let signed = [json!({"alg": "RS256"}), claims]
        .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()))
        .join(".");
    let sign = format!("printf %s {signed} | openssl dgst -sha256 -sign ca.key | basenc --base64url -w0");
    format!("{signed}.{}", shell(AUTHORITY.path(), &sign).trim_end_matches('='))
}

/// The API server reads the provider's keys some time after its start.
pub(super) fn until_accepted(t: &Test<'_>) {
    t.write("config", &kubeconfig(t, &Value::Null, &json!({"token": id_token("probe", 600)})).to_string());
    until("the provider to be trusted", || attempts(t, &[])[1].code == Some(0));
}

/// A kubeconfig whose ID token has expired. Like that of a public client, it has no client secret.
fn expired(t: &Test<'_>, seconds: u32) -> Value {
    until_accepted(t);
    t.write("provider.crt", &authority_file("ca.crt"));
    let config = json!({
        "idp-issuer-url": issuer(), "idp-certificate-authority": "provider.crt", "client-id": "cli",
        "id-token": id_token(&t.namespace, -60), "refresh-token": format!("{}.{seconds}.0", t.namespace),
    });
    kubeconfig(t, &Value::Null, &json!({"auth-provider": {"name": "oidc", "config": config}}))
}

fn refreshes(t: &Test<'_>) -> usize {
    PROVIDER.0.hits("/token").iter().filter(|hit| hit.body.contains(&t.namespace)).count()
}

#[test]
fn renewed_tokens_are_stored_so_that_kubectl_stays_signed_in() {
    let t = start();
    let mut config = expired(&t, 600);
    config["extensions"] = json!([{"name": "kept", "extension": {"on": "no", "id": "0123"}}]);
    let file = t.write("linked", "");
    std::fs::set_permissions(&file, PermissionsExt::from_mode(0o640)).unwrap();
    std::fs::remove_file(t.folder().join("config")).unwrap();
    std::os::unix::fs::symlink(&file, t.folder().join("config")).unwrap();
    both_connect(&t, &config, &[]);
    assert_eq!(refreshes(&t), 1);

    let view =
        format!("{} --kubeconfig linked config view --raw -o json", t.plane.control.kubectl().display());
    let stored: Value = serde_json::from_str(&shell(t.folder(), &view)).unwrap();
    for key in ["clusters", "contexts", "extensions"] {
        assert_eq!(stored[key], config[key]);
    }
    let settings = &stored["users"][0]["user"]["auth-provider"]["config"];
    assert_eq!(settings["refresh-token"], t.expand("$NS.600.1"));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o640);

    let error = both_fail(&t, &config, &[], "the issuer answers \"invalid_grant\"; sign in again");
    assert!(!error.contains(".600.0"), "{error}");
}

#[test]
fn a_running_operator_outlives_several_tokens() {
    let t = start();
    // They are renewed ten seconds before they expire.
    let run = run_with(&t, &expired(&t, 12));
    until("three renewals", || {
        comes_to_write_as(&t, &t.namespace);
        refreshes(&t) > 3
    });
    assert_eq!((run.said("credentials"), run.said("OIDC")), (vec![], vec![]));
}
