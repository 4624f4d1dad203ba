//! `examples/uptime/katalog.yaml`: the whole chain, with only the permissions that are generated for it.

use std::sync::atomic::Ordering;

use orkestra_local::Options;
use orkestra_tests::*;

use crate::chart::{example, generate_values};
use crate::helm::{assert_nothing_forbidden, release, restricted};
use crate::uptime_notifying::NOTIFIER;
use crate::uptime_probing::{CHECK, endpoint, reaches};

#[test]
fn the_outage_of_an_ingress_is_posted() {
    let (t, (proxy, answer), hook) = (Test::bare(), endpoint(200), Webhook::start(|_| Answer::ok("")));
    let (folder, url) = (example("uptime"), format!("webhookUrl={}", hook.url));
    t.install_samples(&compiled(folder.as_ref()));
    let arguments = [&folder, "--namespace", "$NS", "--set", &url];
    // The host of an Ingress has no port, so its endpoint is reached as a proxy.
    let variables = [("HTTP_PROXY", &*proxy.url), ("NO_PROXY", "127.0.0.1")];
    let variables = variables.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
    let run = t.launch(&Launch { variables, ..Account::generated(&t, &arguments).launch(&arguments) });
    let own_address = format!("http://localhost:{}/", proxy.port);
    t.cr(CHECK, "proxied", json!({"url": own_address, "interval": "1h"}));
    reaches(&t, "proxied", "Up");
    assert_eq!(proxy.hits("")[0].path, own_address, "the proxy is not used");

    answer.store(503, Ordering::SeqCst);
    t.apply(
        "
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: shop
  annotations:
    monitor.uptimehunt.io/enabled: 'true'
    monitor.uptimehunt.io/name: Shop
    monitor.uptimehunt.io/interval: 1s
spec:
  rules:
    - host: localhost
      http: {paths: [{path: /cart, pathType: Prefix, backend: {service: {name: shop, port: {number: 80}}}}]}",
    );
    let down = hook.wait("/", 1)[0].json();
    assert_eq!(down["text"], "Shop at http://localhost/cart is down: the status is 503, not 200");

    proxy.wait("http://localhost/cart", 2);
    let (name, passes) = (down["check"].as_str().unwrap(), run.passes("shop"));
    answer.store(200, Ordering::SeqCst);
    let up = hook.wait("/", 2)[1].json();
    assert_eq!([&down["reason"], &up["reason"], &up["check"]], ["CheckDown", "CheckUp", name]);
    assert_eq!(run.passes("shop"), passes, "a probe woke discovery");
    assert_eq!(run.forbidden(), [""; 0]);
}

#[test]
fn it_installs_with_the_chart_and_serves_every_namespace() {
    // Of its own, since this probes every Check in the cluster.
    let plane = Plane::start(Options { controller_manager: false, kubelet: false, ..Options::default() });
    let (t, team) = (restricted(&plane), Test::on(&plane));
    let ((server, _), hook) = (endpoint(200), Webhook::start(|_| Answer::ok("")));
    generate_values(t.folder(), &[&example("uptime")]);
    release(&t, "install", "");
    let secret =
        "{apiVersion: v1, kind: Secret, metadata: {name: uptime-webhook}, stringData: {url: '$URL'}}";
    t.apply(&secret.replace("$URL", &hook.url));
    t.cr(NOTIFIER, "webhook", json!({"cluster": "test"}));
    let _pod = Pod::of(&t, "orkestra").ready();

    team.cr(CHECK, "shop", json!({"url": server.url}));
    let post = hook.wait("/", 1)[0].json();
    assert!(
        post["text"].as_str().unwrap().contains("the Pod's loopback") && server.hits("").is_empty(),
        "{post}"
    );
    assert_eq!([&post["reason"], &post["namespace"]], ["CheckDown", &team.namespace]);
    assert_nothing_forbidden(&t);
}
