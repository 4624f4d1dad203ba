// What the pages read of the API's replies.

export type Severity = "info" | "warning" | "critical";

export interface Ref {
  namespace: string;
  name: string;
}

export interface Pagination {
  total: number;
  limit: number;
  offset: number;
  hasMore: boolean;
}

export interface Paged<T> {
  items: T[];
  pagination: Pagination;
}

export interface Health {
  status: string;
  storage: string;
  cluster: string;
  leader: boolean;
  version: string;
}

export type Counts = Record<
  "totalCronJobs" | "healthy" | "warning" | "critical" | "suspended" | "running",
  number
>;

export interface CronJob extends Ref {
  status: string;
  schedule: string;
  timezone: string | null;
  suspended: boolean;
  successRate: number | null;
  lastSuccess: string | null;
  lastRunDuration: string | null;
  nextRun: string | null;
  activeJobs: ActiveJob[];
  monitorRef: Ref | null;
  invalidMonitors: Ref[];
}

export interface ActiveJob {
  name: string;
  startTime?: string;
  podName?: string;
  podPhase?: string;
}

export interface LiveJob {
  running: ActiveJob | null;
}

export interface Monitor extends Ref {
  problem: string | null;
  cronJobCount: number;
  summary: Counts;
  lastReconcile: string | null;
}

export interface CronJobItem extends CronJob {
  alertTypes: string[];
}

export interface CronJobDetail extends CronJob {
  activeAlerts: ActiveAlert[];
}

export interface Metrics {
  successRate: number | null;
  totalRuns: number;
  failedRuns: number;
  p50DurationSeconds: number | null;
  p95DurationSeconds: number | null;
  p99DurationSeconds: number | null;
  maxDurationSeconds: number | null;
}

export interface Execution {
  id: number;
  jobName: string;
  status: "success" | "failed";
  startTime: string;
  completionTime: string;
  durationSeconds: number;
  exitCode: number | null;
  reason: string | null;
  suggestedFix: string | null;
  isRetry: boolean;
  retryOf: string | null;
}

export interface ExecutionDetail extends Execution {
  storedEvents: string[];
  eventsWithheld: boolean;
}

export interface Logs {
  container: string | null;
  logs: string;
  truncated: boolean;
  source: "live" | "stored";
}

export interface Alert {
  id: string;
  type: string;
  severity: Severity;
  message: string;
  cronjob: Ref;
  suggestedFix: string | null;
  jobName: string | null;
  lastOccurredAt: string | null;
}

export interface ActiveAlert extends Alert {
  since: string;
}

export interface PastAlert extends Alert {
  occurredAt: string;
  resolvedAt: string | null;
  channelsNotified: string[];
}

export interface Channel {
  name: string;
  type: string;
  ready: boolean;
  message: string | null;
  config: { secret?: Ref; to?: string[] };
  stats: {
    alertsSentTotal: number;
    lastAlertTime: string | null;
    alertsFailedTotal: number;
    lastFailedTime: string | null;
    lastFailedError: string | null;
    waiting: number;
  };
  lastTest: { time: string; result: string; error: string | null } | null;
}
