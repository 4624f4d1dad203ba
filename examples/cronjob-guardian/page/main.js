// Guardian's page: which view an address names, and what is said about the process.

/** @import { Health } from "./types.js" */
import { press } from "./actions.js";
import { alertsView } from "./alerts.js";
import { ask } from "./api.js";
import { channelsView } from "./channels.js";
import { cronJobView } from "./cronjob.js";
import { cronJobsView } from "./cronjobs.js";
import { monitorsView } from "./monitors.js";
import { currentRoute } from "./route.js";
import { runView } from "./run.js";
import { Refusal, byId, h, heading, restart, show, start } from "./runtime.js";

const SECTIONS = [
  ["cronjobs", "CronJobs", "#/"],
  ["alerts", "Alerts", "#/alerts"],
  ["monitors", "Monitors", "#/monitors"],
  ["channels", "Channels", "#/channels"],
  ["", "API", "swagger/"],
];

function currentView() {
  const { section, namespace, name, job } = currentRoute();
  if (section === "alerts") return alertsView();
  if (section === "monitors") return monitorsView();
  if (section === "channels") return channelsView();
  if (job) return runView({ namespace, name }, job);
  return name ? cronJobView({ namespace, name }) : cronJobsView();
}

async function view() {
  const { section } = currentRoute();
  show(
    byId("sections"),
    SECTIONS.map(([key, name, href]) => h("a", { href, "aria-current": key === section && "page" }, name)),
  );
  return currentView().catch((error) => {
    if (!(error instanceof Refusal) || error.status !== 403 || error.isOfToken) throw error;
    return [heading([], "Not allowed"), h("p.notice.neutral", {}, `${error.message}.`)];
  });
}

/** @param {Health} health */
function summary({ leader, version, cluster, storage }) {
  const outages = [
    cluster !== "connected" &&
      `Guardian is blind, and judges nothing until it sees the cluster again (${cluster})`,
    storage !== "connected" &&
      `Guardian has no database, and records and sends nothing meanwhile (${storage})`,
  ];
  return {
    facts: `${leader ? "leader" : "standby"} · v${version}`,
    outage: outages.filter(Boolean).join(". "),
  };
}

addEventListener("hashchange", () => show(byId("outcome")));
byId("view").addEventListener("click", ({ target }) => {
  if (target instanceof HTMLButtonElement) void press(target).then(() => restart());
});
start({
  title: "CronJob Guardian",
  pollMs: 3000,
  pageKeys: ["page", "past"],
  process: () => ask("health"),
  summary,
  view,
});
