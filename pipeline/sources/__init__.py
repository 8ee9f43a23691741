"""One module per dataset layout. Each lists the films; none opens them."""
