// A planner and its researcher, who answers at great length, traced by the stock SDK.
// Usage: node agents.js http|proto, with the OTEL_* variables that `handspan serve` prints.
const { ROOT_CONTEXT, diag, DiagConsoleLogger, DiagLogLevel, trace } = require("@opentelemetry/api");
const { BatchSpanProcessor, TracerProvider } = require("@opentelemetry/sdk-trace");

const encoding = process.argv[2];
const { OTLPTraceExporter } = require(`@opentelemetry/exporter-trace-otlp-${encoding}`);

diag.setLogger(new DiagConsoleLogger(), DiagLogLevel.WARN);
const batches = new BatchSpanProcessor({ exporter: new OTLPTraceExporter() });
const provider = new TracerProvider({ spanProcessors: [batches] });
const tracer = provider.getTracer("shop");

function agent(name, parent, briefing, result) {
  const attributes = {
    "openinference.span.kind": "AGENT",
    "agent.name": name,
    "input.value": briefing,
    "output.value": result,
  };
  const within = parent ? trace.setSpan(ROOT_CONTEXT, parent) : ROOT_CONTEXT;
  return tracer.startSpan(name, { attributes }, within);
}

const planner = agent(`node-${encoding}`, null, "Plan the refund.", "Done.");
// Cut in the middle of an emoji, as `slice` does to text.
agent("researcher", planner, "Find the policy \u{1F600}".slice(0, -1), "word ".repeat(2500)).end();
planner.end();
provider.shutdown();
