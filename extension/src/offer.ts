import { withoutLinks } from "./plain";

type Show = (message: string, ...choices: string[]) => Thenable<string | undefined>;

/** A notification, with a button for each action. */
export async function offer(show: Show, message: string, actions: Record<string, () => unknown>): Promise<void> {
  const choice = await show(withoutLinks(message), ...Object.keys(actions));
  if (choice) await actions[choice]?.();
}
