import type { State } from "../src/agent/chat/view";
import { post } from "./host";

export const Settings = ({ settings }: Pick<State, "settings">) => (
  <>
    {settings
      .filter(({ id }) => id === "mode" || id === "model")
      .map(({ id, name, value, options }) => (
        <select
          key={id}
          aria-label={name}
          title={name}
          value={value}
          onChange={({ currentTarget }) => post({ type: "set", id, value: currentTarget.value })}
        >
          {options.map((option) => (
            <option value={option.value}>{option.name}</option>
          ))}
        </select>
      ))}
  </>
);

export function nextMode({ settings }: State): void {
  const { options = [], value } = settings.find(({ id }) => id === "mode") ?? {};
  const next = options[(options.findIndex((option) => option.value === value) + 1) % options.length];
  if (next) post({ type: "set", id: "mode", value: next.value });
}
