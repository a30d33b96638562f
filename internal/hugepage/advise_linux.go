package hugepage

import "syscall"

// advise is needed because Go asks for no huge pages, and most systems give them only when asked. A refusal does no harm.
func advise(memory []byte) { _ = syscall.Madvise(memory, syscall.MADV_HUGEPAGE) }
