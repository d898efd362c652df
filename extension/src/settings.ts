// A workspace's settings can turn suggestions off. They can't turn on what the user has turned off,
// since a repository would then decide that its code goes to a model.
import * as vscode from "vscode";

type Scope = vscode.WorkspaceFolder | vscode.Uri | undefined;

const LANGUAGES = "tab.disabledLanguages";

/** In the form that `ibeam lsp` takes. */
export function tabSettings(scope: Scope) {
  const isOn = (name: string) => levelsOf<boolean>(name, scope).every(({ value }) => value !== false);
  const disabledLanguages = levelsOf<string[]>(LANGUAGES, scope).flatMap(({ value }) => value ?? []);
  return { tab: { enabled: isOn("tab.enabled"), disabledLanguages }, nextEdit: { enabled: isOn("nextEdit.enabled") } };
}

/** Turns it off for the user, or on at every level that has it off. */
export async function toggleFeature(feature: "tab" | "nextEdit", scope: Scope): Promise<void> {
  const levels = levelsOf<boolean>(`${feature}.enabled`, scope);
  const off = levels.filter(({ value }) => value === false);
  if (off.length === 0) await levels[0].set(false);
  for (const level of off) await level.set(undefined);
}

export async function toggleLanguage({ languageId, uri }: vscode.TextDocument): Promise<void> {
  const levels = levelsOf<string[]>(LANGUAGES, uri);
  const off = levels.filter(({ value }) => value?.includes(languageId));
  if (off.length === 0) await levels[0].set([...(levels[0].value ?? []), languageId]);
  for (const level of off) await level.set(level.value?.filter((language) => language !== languageId));
}

interface Level<T> {
  value: T | undefined;
  set(value: T | undefined): Thenable<void>;
}

/** The user's, then the workspace's and the folder's. */
function levelsOf<T>(name: string, scope: Scope): [Level<T>, ...Level<T>[]] {
  const settings = vscode.workspace.getConfiguration("ibeam", scope);
  const values = settings.inspect<T>(name);
  const level = (value: T | undefined, target: vscode.ConfigurationTarget): Level<T> => ({
    value,
    set: (next) => settings.update(name, next, target),
  });
  const { Global, Workspace, WorkspaceFolder } = vscode.ConfigurationTarget;
  return [
    level(values?.globalValue, Global),
    level(values?.workspaceValue, Workspace),
    level(values?.workspaceFolderValue, WorkspaceFolder),
  ];
}
