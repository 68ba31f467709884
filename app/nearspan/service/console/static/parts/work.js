// A starting point for each kind of work: the options that docs/recipes.md uses for it.

const ALL_SIZES = 20; // a regression with more predictors starts with fewer places than it has predictors
const TABLE = /\.(csv|tsv|txt|dat|xlsx|parquet)$/i;

/** `reading` is for a table of points, `source` says how the vector is given, and `include` holds labels. */
export const WORK = {
  general: {
    about: "Any points and vectors. The other starting points set the usual options for a kind of work.",
    family: "simplex",
    options: ({ n }) => ({ k: Math.min(3, n) }),
  },
  spectra: {
    about: "A few library spectra, and shade. For the truest fractions of classes, raise k to 32.",
    family: "simplex",
    options: () => ({ k: 3, origin: true }),
  },
  signatures: {
    about: "Mutation counts shared out among the signatures that they need, with a column for each signature.",
    reading: { layout: "columns" },
    source: "file",
    family: "cone",
    options: () => ({ k: 6, loss: "counts", criterion: "bic" }),
    include: ["SBS1", "SBS5"],
  },
  regression: {
    about: "The best predictors at each size, from a table with a column for each and for the response.",
    reading: { layout: "columns", categories: true, drop_missing: "dimensions" },
    source: "member",
    family: "subspace",
    options: ({ n }) => ({ k: n - 1 <= ALL_SIZES ? Math.max(n - 1, 1) : 8, intercept: true }),
  },
  portfolio: {
    about: "Six stocks of 10% to 20% each that track an index, from a table with a column of returns for each.",
    reading: { layout: "columns" },
    source: "member",
    family: "simplex",
    options: () => ({ k: 6, min_weight: 0.1, max_weight: 0.2, time_limit: null }),
  },
};

export const readingFor = (work, file) => (TABLE.test(file.name) && WORK[work].reading) || {};

const entry = (name) => `nearspan-work/${name}`;

/** The kind of work that this browser last did with a dataset. */
export function workOn(name) {
  const work = localStorage.getItem(entry(name));
  return Object.hasOwn(WORK, work) ? work : "general";
}

export function rememberWork(name, work) {
  if (work === "general") localStorage.removeItem(entry(name));
  else localStorage.setItem(entry(name), work);
}
