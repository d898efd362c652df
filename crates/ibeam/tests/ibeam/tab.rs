//! Tab in the client: `ibeam complete`, and typing.
