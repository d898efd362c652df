export const page = {
  title: "Siste side",
  intro: "Fant du ikke svaret?",
  contact: "help@example.com",
};
