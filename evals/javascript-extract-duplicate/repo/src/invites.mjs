function normalizeEmail(email) {
  return email.trim().toLowerCase();
}

export function toInvite(accounts, emails) {
  return emails.map(normalizeEmail).filter((address) => !accounts.has(address));
}
