//! Client certificates, and the name of the server's.

use super::*;

/// Has the API server answer each `NAME.test` with a certificate `NAME.crt` of its own.
pub(super) fn api_server_arguments() -> Vec<String> {
    let signed = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:false";
    let marked_as_ca = "-addext basicConstraints=CA:true";
    let make = |(name, host, flags): (&str, &str, &str)| {
        let new = format!("openssl req -x509 -newkey rsa:2048 -nodes -subj /CN={name} -keyout {name}.key");
        shell(
            AUTHORITY.path(),
            &format!("{new} -out {name}.crt -addext subjectAltName=DNS:{host}.test {flags}"),
        );
        format!("--tls-sni-cert-key={0}/{name}.crt,{0}/{name}.key:{name}.test", AUTHORITY.path().display())
    };
    let expired = rcgen::KeyPair::generate().unwrap();
    let mut past = rcgen::CertificateParams::new(["expired.test".into()]).unwrap();
    (past.not_after, past.is_ca) =
        (rcgen::date_time_ymd(2020, 1, 1), rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained));
    let arguments = [
        ("leaf", "leaf", signed),
        ("own", "own", marked_as_ca),
        ("misnamed", "a", signed),
        ("expired", "a", ""),
    ]
    .map(make);
    std::fs::write(AUTHORITY.path().join("expired.crt"), past.self_signed(&expired).unwrap().pem()).unwrap();
    std::fs::write(AUTHORITY.path().join("expired.key"), expired.serialize_pem()).unwrap();
    arguments.into()
}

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

#[test]
fn a_servers_own_certificate_may_stand_for_its_ca() {
    let t = start();
    let trusting = |listed: &str, server: &str| {
        let data = BASE64_STANDARD.encode(authority_file(&format!("{listed}.crt")));
        let cluster =
            json!({"certificate-authority-data": data, "tls-server-name": format!("{server}.test")});
        kubeconfig(&t, &cluster, &Value::Null)
    };
    both_connect(&t, &trusting("leaf", "leaf"), &[]);
    both_connect(&t, &trusting("own", "own"), &[]);
    both_fail(&t, &trusting("misnamed", "leaf"), &[], "UnknownIssuer");
    both_fail(&t, &trusting("leaf", "own"), &[], "invalid peer certificate");
    both_fail(&t, &trusting("misnamed", "misnamed"), &[], "not valid for name");
    both_fail(&t, &trusting("expired", "expired"), &[], "certificate expired");
}
