//! Client certificates, and the name of the server's.

use super::*;

/// Signs `NAME.key` with the CA, for a user of that name and without extensions.
pub(super) fn issue(t: &Test<'_>, name: &str) -> Value {
    let ca =
        format!("-CA {0}/ca.crt -CAkey {0}/ca.key -set_serial 1 -out {name}.crt", AUTHORITY.path().display());
    let request = format!("openssl req -new -key {name}.key -subj /O=system:masters/CN={name}");
    // Before OpenSSL 3.2 the flag is unknown, and `x509` makes version 1.
    shell(t.folder(), &format!("{request} -x509v1 {ca} || {request} | openssl x509 -req {ca}"));
    json!({"client-certificate": format!("{name}.crt"), "client-key": format!("{name}.key")})
}

#[test]
fn a_version_1_certificate_works_with_each_kind_of_key() {
    let t = start();
    for (name, generate) in [
        ("rsa-pkcs1", "genrsa -traditional 2048"),
        ("rsa-pkcs8", "genrsa 3072"),
        ("p256-sec1", "ecparam -genkey -name prime256v1"),
        ("p256-pkcs8", "genpkey -algorithm ec -pkeyopt ec_paramgen_curve:P-256"),
        ("p384", "ecparam -genkey -noout -name secp384r1"),
        ("ed25519", "genpkey -algorithm ed25519"),
    ] {
        shell(t.folder(), &format!("openssl {generate} > {name}.key"));
        let user = issue(&t, name);
        assert!(shell(t.folder(), &format!("openssl x509 -text -in {name}.crt")).contains("Version: 1 "));
        both_connect(&t, &kubeconfig(&t, &Value::Null, &user), &[]);
    }
}

#[test]
fn a_key_that_cannot_be_used_is_explained() {
    let t = start();
    shell(t.folder(), "openssl genrsa 2048 > other.key; openssl ecparam -genkey -name secp521r1 > p521.key");
    let mut config = kubeconfig(&t, &Value::Null, &Value::Null);
    let user = config["users"][0]["user"].as_object_mut().unwrap();
    user.remove("client-key-data");
    both_fail(&t, &config, &[], "has a client-certificate, but no client-key");
    for (file, cause) in [
        ("other.key", "the client key does not belong to the client certificate"),
        ("absent.key", "cannot read the client-key absent.key"),
        ("katalog.yaml", "the client key is not an unencrypted PEM key"),
        ("p521.key", "ECDSA with P-256 or P-384"),
    ] {
        config["users"][0]["user"]["client-key"] = file.into();
        both_fail(&t, &config, &[], cause);
    }
}

#[test]
fn the_servers_certificate_is_checked_for_tls_server_name() {
    let t = start();
    let named = |name: &str| kubeconfig(&t, &json!({"tls-server-name": name}), &Value::Null);
    both_connect(&t, &named("localhost"), &[]);
    both_fail(&t, &named("other.test"), &[], "certificate not valid for name \"other.test\"");
}
