function normalizeEmail(email) {
  return email.trim().toLowerCase();
}

export function closeAccount(accounts, email) {
  return accounts.delete(normalizeEmail(email));
}
