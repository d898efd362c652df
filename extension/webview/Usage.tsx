import type { State } from "../src/agent/chat/view";
import { Icon } from "./parts";

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

export function Usage({ state: { model, usage } }: { state: State }) {
  const figures = usage && [
    `${compact.format(usage.inputTokens + usage.outputTokens)} tokens`,
    usage.contextPercent !== null && `${Math.round(usage.contextPercent)}% of context`,
    usage.dollars > 0 && `$${usage.dollars.toFixed(usage.dollars < 0.1 ? 3 : 2)}`,
  ];
  return (
    <footer class="row dim">
      <span class="name" title={model?.description}>
        {model?.name}
        {model?.remoteHost && (
          <>
            {" "}
            <Icon name="cloud" label="Code goes to" /> {model.remoteHost}
          </>
        )}
      </span>
      <span title={usage && `${usage.inputTokens} tokens in, ${usage.outputTokens} out`}>
        {figures?.filter(Boolean).join(" · ")}
      </span>
    </footer>
  );
}
