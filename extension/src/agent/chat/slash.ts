/** Commands that the panel carries out itself. One that `runs` no editor command sets the mode. */
export const PANEL_COMMANDS: { name: string; description: string; runs?: string }[] = [
  { name: "agent", description: "Edit files and run commands" },
  { name: "ask", description: "Answer, and change nothing" },
  { name: "plan", description: "Propose a plan, and change nothing" },
  { name: "new", description: "Start a conversation", runs: "ibeam.chat.new" },
  { name: "conversations", description: "Open an earlier one", runs: "ibeam.chat.history" },
  { name: "model", description: "Choose the model", runs: "ibeam.chat.model" },
  { name: "undo", description: "Revert the latest task that changed files", runs: "ibeam.checkpoint.undo" },
  { name: "redo", description: "Take back an undo or a restore", runs: "ibeam.checkpoint.redo" },
  { name: "rewind", description: "Go back to just before a prompt", runs: "ibeam.checkpoint.restore" },
];
