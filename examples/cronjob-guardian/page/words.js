// Plain words for the names that the API and Kubernetes use.

/** @import { Execution } from "./types.js" */

const ALERTS = new Map([
  ["JobFailed", "A run failed"],
  ["DeadManTriggered", "A success is overdue"],
  ["SLABreached", "The SLA is missed"],
  ["SuccessRate", "Too few runs succeed"],
  ["MaxDuration", "A run takes too long"],
  ["DurationRegression", "Runs have become slower"],
  ["SuspendedTooLong", "Suspended for too long"],
]);

const REASONS = new Map([
  ["BackoffLimitExceeded", "Every try failed"],
  ["ContainerCannotRun", "The container could not start"],
  ["CrashLoopBackOff", "It kept crashing"],
  ["CreateContainerConfigError", "A Secret or ConfigMap is missing"],
  ["DeadlineExceeded", "It ran past its deadline"],
  ["Deleted", "It was deleted while it ran"],
  ["Error", "The program failed"],
  ["Evicted", "Its node evicted it"],
  ["FailedIndexes", "Some indexes failed"],
  ["ImagePullBackOff", "The image could not be pulled"],
  ["MaxFailedIndexesExceeded", "Too many indexes failed"],
  ["NoSuccessReported", "It is gone, and no success was reported"],
  ["OOMKilled", "It ran out of memory"],
  ["PodFailurePolicy", "Its podFailurePolicy ended it"],
  ["Replaced", "The next run replaced it"],
  ["StartError", "The container could not start"],
]);

/** @param {string} type */
export const alertName = (type) => ALERTS.get(type) ?? type;

/** @param {Execution} run */
export function causeOf({ status, reason, exitCode }) {
  if (status !== "failed") return "";
  const words = reason && (REASONS.get(reason) ?? reason);
  return [words, exitCode !== null && `exit code ${exitCode}`].filter(Boolean).join(", ");
}
