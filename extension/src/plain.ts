// VS Code finds markup in some plain strings. These keep code, names and servers' errors as text.

/** For labels, where `$(name)` would become an icon. */
export const withoutIcons = (text: string): string => text.replaceAll(/\$\([\w~-]+\)/g, "\\$&");

/** For notifications, where `[text](command:…)` would become a link that runs a command. */
export const withoutLinks = (text: string): string => text.replaceAll("](", "] (");
