pub struct AtomStyle; pub struct Reader;
