package reducer

// SkipStamps stands for that many episodes that visit no key.
func (t *Table) SkipStamps(n uint32) { t.episode.stamp += n }
